//! A driver for the fake cloud that misbehaves on request.
//!
//! A class's `providerSpec` chooses how: `act` is done at the start of the operation named by `in`
//! (default `list`), and `lie` spoils an answer. Its [`persona`] gives it a name, a version and a
//! flaw that no class can choose.

mod acts;
mod cloud;
mod http;

wit_bindgen::generate!({ path: "../../../wit", world: "driver" });

use exports::rootstock::driver::machines::Guest;
use rootstock::driver::host;
use rootstock::driver::types::*;
use serde_json::Value;

/// Tests overwrite this in the built file, and so make many components from one build.
static PERSONA: &str = "PERSONA{}                                                                                              ";

/// The same for the description's extensions, as an object.
static EXTENSIONS: [u8; 1024] = {
    let mut padded = [b' '; 1024];
    padded.split_at_mut(12).0.copy_from_slice(b"EXTENSIONS{}");
    padded
};

fn extensions() -> Vec<(String, String)> {
    let json = &std::hint::black_box(&EXTENSIONS)["EXTENSIONS".len()..];
    let members: serde_json::Map<String, Value> = serde_json::from_slice(json).unwrap();
    members.into_iter().map(|(key, value)| (key, value.to_string())).collect()
}

fn persona(key: &str) -> Option<String> {
    let json = &std::hint::black_box(PERSONA)["PERSONA".len()..];
    serde_json::from_str::<Value>(json).ok()?[key].as_str().map(String::from)
}

fn has_flaw(flaw: &str) -> bool {
    persona("flaw").as_deref() == Some(flaw)
}

fn spec(class: &Class) -> Value {
    serde_json::from_str(&class.provider_spec).unwrap_or_default()
}

fn error(message: impl Into<String>) -> Error {
    Error {
        code: 2,
        message: message.into(),
        throttled: false,
        nothing_done: false,
        retry_after: None,
        state: None,
        provider_ids: Vec::new(),
        extensions: Vec::new(),
    }
}

struct Hostile;

export!(Hostile);

impl Guest for Hostile {
    fn describe() -> Description {
        assert!(!has_flaw("describe"), "no description today");
        Description {
            provider: persona("provider").unwrap_or("fake".into()),
            version: persona("version").unwrap_or("1.0.0".into()),
            hosts: vec!["https://*.hostile.invalid".into()],
            max_batch: 10,
            absence_window: 10_000,
            deletion_window: 2_000,
            extensions: extensions(),
        }
    }

    fn validate_class(class: Class) -> Validation {
        let mut messages =
            Vec::from_iter(acts::perform("validate", &class, &[]).err().map(|it| it.message));
        if has_flaw("strict") && spec(&class)["size"] == "huge" {
            messages.push("no such size".into());
        }
        let problem =
            |message| Problem { path: "providerSpec.size".into(), message, extensions: Vec::new() };
        Validation {
            errors: messages.into_iter().map(problem).collect(),
            warnings: Vec::new(),
            throttle_scope: String::new(),
            list_scope: String::new(),
            extensions: Vec::new(),
        }
    }

    fn create_machine(class: Class, machine: Machine, launch: Launch) -> Result<CreateStep, Error> {
        acts::perform("create", &class, &launch.user_data)?;
        let step =
            |vm| CreateStep { progress: Progress::Done, vm, state: None, extensions: vec![] };
        if spec(&class)["lie"] == "done-without-vm" {
            return Ok(step(None));
        }
        if machine.provider_id.is_some() {
            return match cloud::describe(&[machine])?.pop() {
                Some(MachineStatus::Found(vm)) => Ok(step(Some(vm))),
                _ => Err(error("the VM is not visible")),
            };
        }
        let vm = cloud::launch(&machine, &launch.user_data)?;
        if host::cache_get(&machine.uid).is_none() {
            host::cache_put(&machine.uid, b"launched", 600_000);
            acts::perform("first-launch", &class, &[])?;
        }
        Ok(step(Some(vm)))
    }

    fn initialize_machine(class: Class, machine: Machine) -> Result<InitializeStep, Error> {
        if let Some(state) = machine.state.as_ref().filter(|_| spec(&class)["act"] == "quote-state")
        {
            let reversed: String = state.data.chars().rev().collect();
            return Err(error(format!("reversed: {reversed}")));
        }
        if has_flaw("initialize") {
            return Err(error("this initialization is wrong"));
        }
        cloud::initialize(&machine)?;
        let progress = Progress::Done;
        Ok(InitializeStep { progress, addresses: vec![], state: None, extensions: vec![] })
    }

    fn get_machine_status(_: Class, machines: Vec<Machine>) -> Result<Vec<MachineStatus>, Error> {
        if machines.iter().any(|it| it.name.contains("poison")) {
            return Err(Error { code: 3, ..error("a poisoned Machine") });
        }
        if has_flaw("status") { Ok(Vec::new()) } else { cloud::describe(&machines) }
    }

    fn delete_machine(_: Class, machine: Machine) -> Result<DeleteStep, Error> {
        let ids = cloud::terminate(&machine)?;
        let progress = if ids.is_empty() { Deletion::NothingFound } else { Deletion::Deleted(ids) };
        Ok(DeleteStep { progress, state: None, extensions: Vec::new() })
    }

    fn list_machines(class: Class) -> Result<Vec<ListedMachine>, Error> {
        acts::perform("list", &class, &[]).map(|()| Vec::new())
    }

    fn get_volume_ids(_: Class, volumes: Vec<String>) -> Result<Vec<Option<String>>, Error> {
        Ok(vec![None; volumes.len()])
    }
}
