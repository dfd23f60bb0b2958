//! `rootstock driver call`: one call of one function, with no retry.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use rootstock_api::{Meta, duration};
use rootstock_drivers::interface::Failure;
use rootstock_lifecycle::driver::{
    Answer, Deletion, Error, Machine, Progress, Request, StepState, Vm,
};
use serde_json::{Value, json};

use super::subject::SubjectFlags;
use crate::console::{say, say_in_one_line};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Function {
    #[value(alias = "validate")]
    ValidateClass,
    #[value(alias = "create")]
    CreateMachine,
    #[value(alias = "initialize")]
    InitializeMachine,
    #[value(alias = "status")]
    GetMachineStatus,
    #[value(alias = "delete")]
    DeleteMachine,
    #[value(alias = "list")]
    ListMachines,
    GetVolumeIds,
    ListNotices,
    SetTags,
}

#[derive(clap::Args)]
#[command(after_help = "Prints the answer as JSON. Nothing is cleaned up: delete what you create.")]
pub struct Args {
    function: Function,
    /// A driver or an overlay [default: the built-in driver of the class's provider]
    #[arg(long, value_name = "FILE")]
    driver: Option<PathBuf>,
    /// The Machine's name
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    #[arg(long, value_name = "ID")]
    provider_id: Option<String>,
    /// The state that the same function answered with before
    #[arg(long, value_name = "TEXT")]
    state: Option<String>,
    /// For get-volume-ids, the spec of a PersistentVolume. May be repeated
    #[arg(long, value_name = "JSON")]
    volume: Vec<String>,
    #[command(flatten)]
    subject: SubjectFlags,
}

pub async fn execute(args: Args) -> Result<()> {
    let (subject, _) = args.subject.load(args.driver.as_deref()).await?;
    let request = match args.function {
        Function::ValidateClass => Request::Validate,
        Function::CreateMachine => subject.launch(args.machine("create")?, false),
        Function::InitializeMachine => Request::Initialize(args.machine("initialize")?),
        Function::GetMachineStatus => Request::Status(args.machine("create")?),
        Function::DeleteMachine => Request::Delete(args.machine("delete")?),
        Function::ListMachines => Request::List,
        Function::GetVolumeIds => Request::VolumeIds(args.volume.clone()),
        Function::ListNotices => Request::Notices,
        Function::SetTags => Request::SetTags(args.machine("create")?, Vec::new()),
    };
    if !request.only_reads() && !args.subject.yes {
        say_in_one_line(format!(
            "This changes the cloud of class {}, and drains no Node.",
            subject.class.name
        ));
        args.subject.obtain_consent()?;
    }
    match subject.call().ask(request).await {
        Ok(answer) => say(&format!("{:#}", shown(answer))),
        Err(Failure::Driver(error)) => bail!(described(&error)),
        Err(failure) => bail!(failure),
    }
    Ok(())
}

impl Args {
    /// Its idempotency key follows from its name, so that a repeat makes no second VM.
    fn machine(&self, operation: &str) -> Result<Machine> {
        let name = match (&self.machine, &self.provider_id) {
            (None, None) => bail!("this function needs --machine NAME or --provider-id ID"),
            (name, _) => name.clone().unwrap_or_else(|| "unnamed".into()),
        };
        let metadata = Meta { uid: format!("by-hand-{name}"), name, ..Meta::default() };
        let machine = Machine::of(&rootstock_api::Machine { metadata, ..<_>::default() });
        let state = self.state.clone().map(|data| StepState { operation: operation.into(), data });
        Ok(Machine { provider_id: self.provider_id.clone(), state, ..machine })
    }
}

fn described(error: &Error) -> String {
    let facts = [
        (error.throttled, "throttled; "),
        (error.nothing_done, "nothing was done"),
        (!error.nothing_done, "the outcome is unknown"),
    ];
    let facts = String::from_iter(facts.iter().filter(|(holds, _)| *holds).map(|(_, text)| *text));
    format!("{}: {} ({facts})", error.code, error.message)
}

fn shown(answer: Answer) -> Value {
    let again = |after: Duration| format!("again in {}", duration::format(after));
    let step =
        |progress| if let Progress::Again(after) = progress { again(after) } else { "done".into() };
    match answer {
        Answer::Validated(found) => json!({"errors": found.errors, "warnings": found.warnings}),
        Answer::Created { progress, vm, state } => json!({"progress": step(progress), "vm": vm.map(shown_vm), "state": state}),
        Answer::Initialized { progress, addresses, state } => json!({"progress": step(progress), "addresses": addresses, "state": state}),
        Answer::Status(vm) => json!({"vm": vm.map(shown_vm)}),
        Answer::Surveyed(all) => all.into_iter().flatten().flatten().map(shown_vm).collect(),
        Answer::Deleted { progress: Deletion::Again(after), state } => json!({"progress": again(after), "state": state}),
        Answer::Deleted { progress: Deletion::Deleted(ids), .. } => json!({"progress": "done", "deleted": ids}),
        Answer::Deleted { progress: Deletion::NothingFound, .. } => json!({"progress": "done", "deleted": []}),
        Answer::Listed(vms) => Value::from_iter(vms.into_iter().map(|vm| {
            json!({"providerID": vm.provider_id, "machine": vm.machine_name, "state": format!("{:?}", vm.state), "created": vm.created})
        })),
        Answer::VolumeIds(ids) => json!(ids),
        Answer::Notices { notices, refusals } => {
            let notices = notices.iter().map(|it| json!({"providerID": it.provider_id, "reason": it.reason, "deadline": it.deadline}));
            json!({"notices": Value::from_iter(notices), "refusals": Value::from_iter(refusals.iter().map(described))})
        }
        Answer::Tagged(progress) => json!({"progress": step(progress)}),
    }
}

fn shown_vm(vm: Vm) -> Value {
    json!({
        "providerID": vm.provider_id,
        "nodeName": vm.node_name,
        "addresses": vm.addresses,
        "state": format!("{:?}", vm.state),
        "reason": vm.reason,
        "initialized": vm.initialized,
        "drift": vm.drift,
    })
}
