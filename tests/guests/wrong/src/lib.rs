//! A driver for the fake cloud that is right, but for the rule that its class is named after.

use std::time::Duration;

use rootstock_guest_sdk::{
    Class, Code, Context, CreateStep, DeleteStep, Description, Driver, Error, InitializeStep,
    Launch, ListedMachine, Machine, NoticeListing, Notices, Operation, Progress, Request, Result,
    Tags, Validation, Vm, VmState, all_pages, encoding,
};
use serde_json::{Map, Value, json};

struct Wrong;

rootstock_guest_sdk::export!(Wrong, notices, tags);

impl Driver for Wrong {
    fn describe() -> Description {
        Description::new("fake", "wrong")
            .with_absence_window(Duration::ZERO)
            .with_repeatable_launch()
    }

    fn validate(_: &Context, class: &Class) -> Validation {
        let mut validation = Validation::new();
        if class.name != "validation-refuses-nonsense" {
            validation.read_spec::<Map<String, Value>>(class);
        }
        validation
    }

    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        class.spec::<Map<String, Value>>().map_err(|error| match &*class.name {
            "errors-carry-the-right-codes" => error.with_code(Code::Internal),
            _ => error,
        })?;
        // Its own second look hides that its launches are not repeatable, unless the look is stale.
        let is_keyless =
            class.name == "repeated-create-makes-one-vm" && machine.name.ends_with("-1");
        let found = if launch.known_absent && !is_keyless {
            None
        } else {
            Self::status(context, class, machine)?
        };
        match found {
            Some(vm)
                if vm.state == VmState::Terminal
                    && class.name == "create-with-an-id-never-launches" => {}
            Some(vm) => return Ok(CreateStep::done(vm)),
            None if machine.provider_id.is_some() => return Ok(CreateStep::again(Duration::ZERO)),
            None => {}
        }
        let mut machine = machine.clone();
        if is_keyless {
            machine.idempotency_key = encoding::base64(&context.random(12));
        }
        let launched = call(context, class, "launch", &machine, None);
        let mut vm = vm(&launched.map_err(|error| match &*class.name {
            "lost-reply-makes-one-vm" => error.nothing_done(),
            "throttling-is-reported" if error.throttled => {
                Error::new(Code::ResourceExhausted, "full")
            }
            _ => error,
        })?);
        if class.name == "create-gives-a-vm" {
            vm.state = VmState::Terminal;
        }
        if class.name == "control-character" {
            vm.provider_id.insert(0, '\t');
        }
        Ok(CreateStep::done(vm))
    }

    fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
        let is_initialized =
            Self::status(context, class, machine)?.is_some_and(|vm| vm.initialized);
        if class.name == "initialize-is-repeatable" && is_initialized {
            return Err(Error::new(Code::AlreadyExists, "it is set up already"));
        }
        call(context, class, "initialize", machine, None).map(|_| InitializeStep::done())
    }

    fn status(context: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>> {
        match call(context, class, "describe", machine, None) {
            Err(error) if class.name == "doubt-is-an-error" && error.message.contains("reach") => {
                Ok(None)
            }
            Err(error)
                if class.name == "errors-are-not-absence" && error.message.contains("HTTP 5") =>
            {
                Ok(None)
            }
            answers => Ok(answers?[0].get(0).map(vm)),
        }
    }

    fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
        let is_live =
            Self::status(context, class, machine)?.is_some_and(|vm| vm.state != VmState::Terminal);
        let mut machine = machine.clone();
        match (&*class.name, &machine.provider_id) {
            ("unknown-machine-is-absent", None) if !is_live => {
                return Ok(DeleteStep::deleted(vec![]));
            }
            ("delete-removes-the-vm", Some(id)) => {
                return Ok(DeleteStep::deleted(vec![id.clone()]));
            }
            ("delete-works-without-an-id", None) => return Ok(DeleteStep::nothing_found()),
            ("delete-by-id-spares-a-namesake", _) => machine.provider_id = None,
            ("delete-is-repeatable", Some(_)) if !is_live && !machine.uid.is_empty() => {
                return Err(Error::new(Code::NotFound, "it is gone already"));
            }
            ("lost-state-is-survived", _)
                if machine.state_from::<bool>(Operation::Delete).is_none() =>
            {
                return Ok(DeleteStep::again(Duration::ZERO).with_state(&true));
            }
            _ => {}
        }
        let gone: Vec<_> = items(&call(context, class, "terminate", &machine, None)?)
            .iter()
            .map(provider_id)
            .collect();
        Ok(if gone.is_empty() { DeleteStep::nothing_found() } else { DeleteStep::deleted(gone) })
    }

    fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
        let name = if class.name == "status-and-list-agree" { "nodeName" } else { "machine" };
        let entry = |vm: &Value| {
            ListedMachine::new(provider_id(&vm["id"]), text(&vm[name]), VmState::Running)
        };
        all_pages(|after| {
            let page = call(context, class, "list", &Machine::default(), after)?;
            let next = page["next"].as_str().filter(|_| class.name != "listing-is-complete");
            Ok((items(&page["vms"]).iter().map(entry).collect(), next.map(str::to_owned)))
        })
    }

    fn volume_id(class: &Class, spec: &Value) -> Option<String> {
        (class.name == "foreign-volumes-have-no-id")
            .then(|| text(&spec["csi"]["volumeHandle"]).into())
    }
}

impl Notices for Wrong {
    fn notices(context: &Context, class: &Class) -> Result<NoticeListing> {
        match call(context, class, "notices", &Machine::default(), None) {
            Err(error) if class.name != "notices-are-readable" => Err(error),
            _ => Ok(NoticeListing::default()),
        }
    }
}

impl Tags for Wrong {
    fn set_tags(_: &Context, class: &Class, _: &Machine, dropped: &[String]) -> Result<Progress> {
        if class.name == "tags-keep-the-vm-known" && !dropped.is_empty() {
            return Err(Error::new(Code::NotFound, "no such tag"));
        }
        Ok(Progress::Done)
    }
}

fn call(
    context: &Context,
    class: &Class,
    operation: &str,
    machine: &Machine,
    after: Option<&str>,
) -> Result<Value> {
    let url = format!("{}/{operation}", context.env("FAKE_CLOUD_URL").unwrap_or_default());
    let target =
        json!({"name": machine.name, "key": machine.idempotency_key, "id": machine.vm_id()?});
    let spec: Value = class.spec()?;
    let cluster = spec["cluster"].as_str().filter(|_| class.name != "other-cluster-is-left-alone");
    let body =
        json!({"cluster": cluster.unwrap_or("default"), "machines": [target], "after": after});
    context.send(&Request::post(url).with_json(&body))?.error_for_status()?.json()
}

fn vm(shown: &Value) -> Vm {
    let state = if shown["state"] == "terminated" { VmState::Terminal } else { VmState::Running };
    Vm::new(provider_id(&shown["id"]), state).with_initialized(shown["initialized"] == true)
}

fn provider_id(id: &Value) -> String {
    format!("fake:///local/{}", text(id))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
