//! Calls a driver as the host would, and notes everything that it may have made.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rootstock_lifecycle::driver::Code;
use rootstock_sandbox::types::{
    Class, CreateStep, Deletion, Launch, ListedMachine, Machine, MachineStatus, Progress,
    StepState, Vm, VmState,
};
use rootstock_sandbox::{Call, CallError, Driver, Grants};
use tokio_util::sync::CancellationToken;

use super::wait::Wait;

/// Allowed even to a cloud that claims to have none.
const LEAST_LAG: Duration = Duration::from_secs(3);
const MOST_STATE: usize = 16 << 10;

/// What may exist under one Machine's name.
#[derive(Clone, Default)]
pub struct Trace {
    pub provider_ids: BTreeSet<String>,
    /// When a launch may last have been sent whose VM no deletion has confirmed.
    pub unaccounted: Option<Instant>,
    pub state: Option<StepState>,
}

#[derive(Clone)]
pub struct Session {
    pub driver: Driver,
    pub grants: Grants,
    pub class: Class,
    /// Of every Machine's name.
    pub prefix: String,
    /// Hands no step its predecessor's state.
    pub forgetful: bool,
    /// Ends waits. A call in flight runs to its end, so that what it made is known.
    pub stop: CancellationToken,
    /// By Machine name.
    pub traces: Rc<RefCell<BTreeMap<String, Trace>>>,
    timeout: Duration,
}

impl Session {
    pub fn new(driver: Driver, grants: Grants, class: Class, timeout: Duration) -> Self {
        let prefix = format!("conformance-{:08x}", fastrand::u32(..));
        let (stop, traces) = Default::default();
        Self { driver, grants, class, prefix, forgetful: false, stop, traces, timeout }
    }

    pub fn unstoppable(&self) -> Self {
        Self { stop: CancellationToken::new(), ..self.clone() }
    }

    pub fn call(&self) -> Call<'_> {
        self.driver.call(&self.grants)
    }

    pub fn machine(&self, suffix: &str) -> Machine {
        let random = || format!("{:032x}", fastrand::u128(..));
        Machine {
            name: format!("{}-{suffix}", self.prefix),
            uid: random(),
            idempotency_key: random() + &random(),
            node_template: "{}".into(),
            ..Machine::default()
        }
    }

    /// Has user data with a bootstrap token that differs each time, and that no cluster knows.
    pub fn launch(&self, machine: &Machine, known_absent: bool) -> Launch {
        let template = self.class.secret.iter().find(|(key, _)| key == "userData");
        let template = template.map_or(&[][..], |(_, value)| value);
        let token = format!("abcdef.{:016x}", fastrand::u64(..));
        let user_data = match str::from_utf8(template) {
            _ if machine.provider_id.is_some() => Vec::new(),
            Ok(text) => text
                .replace("<<MACHINE_NAME>>", &machine.name)
                .replace("<<BOOTSTRAP_TOKEN>>", &token)
                .into(),
            Err(_) => template.to_vec(),
        };
        Launch { user_data, known_absent, ..Launch::default() }
    }

    fn trace<T>(&self, name: &str, change: impl FnOnce(&mut Trace) -> T) -> T {
        change(self.traces.borrow_mut().entry(name.to_owned()).or_default())
    }

    /// These VMs are known to be gone, so the clean-up need not wait for them to show.
    pub fn account_for(&self, provider_ids: &[String]) {
        for trace in self.traces.borrow_mut().values_mut() {
            if provider_ids.iter().any(|id| trace.provider_ids.contains(id)) {
                trace.unaccounted = None;
            }
        }
    }

    /// One call, with no retry.
    pub async fn create_step(
        &self,
        machine: &Machine,
        known_absent: bool,
    ) -> Result<CreateStep, CallError> {
        self.trace(&machine.name, |_| ());
        let launch = self.launch(machine, known_absent);
        let outcome = self.call().create_machine(&self.class, machine, &launch).await;
        self.trace(&machine.name, |trace| {
            let vm = outcome.as_ref().ok().and_then(|step| step.vm.as_ref());
            let is_new = vm.is_some_and(|vm| {
                machine.provider_id.as_ref() != Some(&vm.provider_id)
                    && trace.provider_ids.insert(vm.provider_id.clone())
            });
            let in_doubt =
                machine.provider_id.is_none() && outcome.as_ref().is_err_and(leaves_doubt);
            if is_new || in_doubt {
                trace.unaccounted = Some(Instant::now());
            }
        });
        outcome
    }

    /// Stores the provider ID in `machine` as soon as it is known.
    pub async fn create(&self, machine: &mut Machine, mut known_absent: bool) -> Result<Vm> {
        let mut wait = self.wait("create-machine to be done");
        loop {
            let outcome = self.create_step(machine, std::mem::take(&mut known_absent)).await;
            self.store(machine, "create", &outcome, |step| &step.state)?;
            let Some(step) = wait.answer(outcome).await.context("create-machine")? else {
                continue;
            };
            if let Some(vm) = &step.vm {
                let known = machine.provider_id.get_or_insert_with(|| vm.provider_id.clone());
                ensure!(
                    *known == vm.provider_id,
                    "create-machine went from {known} to {}",
                    vm.provider_id
                );
            }
            match step.progress {
                Progress::Done => return step.vm.context("create-machine was done without a VM"),
                Progress::Again(after) => wait.sleep(Duration::from_millis(after)).await?,
            }
        }
    }

    pub async fn initialize(&self, machine: &mut Machine) -> Result<()> {
        let mut wait = self.wait("initialize-machine to be done");
        loop {
            let outcome = self.call().initialize_machine(&self.class, machine).await;
            if outcome.as_ref().is_err_and(|error| code(error) == Some(Code::Unimplemented)) {
                return Ok(());
            }
            self.store(machine, "initialize", &outcome, |step| &step.state)?;
            match wait
                .answer(outcome)
                .await
                .context("initialize-machine")?
                .map(|step| step.progress)
            {
                Some(Progress::Done) => return Ok(()),
                Some(Progress::Again(after)) => wait.sleep(Duration::from_millis(after)).await?,
                None => {}
            }
        }
    }

    /// The provider IDs that were deleted, or `None` if nothing was found.
    pub async fn delete(&self, machine: &Machine) -> Result<Option<Vec<String>>> {
        let (mut machine, mut wait) = (machine.clone(), self.wait("delete-machine to end"));
        loop {
            let outcome = self.call().delete_machine(&self.class, &machine).await;
            self.store(&mut machine, "delete", &outcome, |step| &step.state)?;
            match wait.answer(outcome).await.context("delete-machine")?.map(|step| step.progress) {
                Some(Deletion::Deleted(provider_ids)) => {
                    self.account_for(&provider_ids);
                    return Ok(Some(provider_ids));
                }
                Some(Deletion::NothingFound) => return Ok(None),
                Some(Deletion::Again(after)) => wait.sleep(Duration::from_millis(after)).await?,
                None => {}
            }
        }
    }

    /// One answer per Machine, asked for in batches of the size that the driver allows.
    pub async fn statuses(&self, machines: &[Machine]) -> Result<Vec<Option<Vm>>> {
        let mut vms = Vec::new();
        for batch in machines.chunks(self.driver.description().max_batch.max(1) as usize) {
            let mut wait = self.wait("get-machine-status to answer");
            let answers = loop {
                let outcome = self.status_call(batch).await;
                if let Some(answers) = wait.answer(outcome).await.context("get-machine-status")? {
                    break answers;
                }
            };
            let (asked, answered) = (batch.len(), answers.len());
            ensure!(asked == answered, "get-machine-status gave {answered} answers for {asked}");
            vms.extend(answers);
        }
        Ok(vms)
    }

    /// One call, with no retry. An error for any Machine is the call's.
    pub async fn status_call(&self, machines: &[Machine]) -> Result<Vec<Option<Vm>>, CallError> {
        let answers = self.call().get_machine_status(&self.class, machines).await?;
        let read = |answer| match answer {
            MachineStatus::Absent => Ok(None),
            MachineStatus::Found(vm) => Ok(Some(vm)),
            MachineStatus::Failed(error) => Err(CallError::Driver(error)),
        };
        answers.into_iter().map(read).collect()
    }

    /// `None` for a VM that is absent or terminal.
    pub async fn live_vm(&self, machine: &Machine) -> Result<Option<Vm>> {
        let vm = self.statuses(std::slice::from_ref(machine)).await?.pop().flatten();
        Ok(vm.filter(|vm| vm.state != VmState::Terminal))
    }

    /// Without what is terminal.
    pub async fn list(&self) -> Result<Vec<ListedMachine>> {
        let mut wait = self.wait("list-machines to answer");
        loop {
            let outcome = self.call().list_machines(&self.class).await;
            if let Some(mut listed) = wait.answer(outcome).await.context("list-machines")? {
                listed.retain(|entry| entry.state != VmState::Terminal);
                return Ok(listed);
            }
        }
    }

    /// Asks until the probe finds something, for as long as the driver says that its cloud may lag.
    pub async fn eventually<T>(
        &self,
        what: &str,
        probe: impl AsyncFn() -> Result<Option<T>>,
    ) -> Result<T> {
        let lag = Duration::from_millis(self.driver.description().absence_window);
        let mut wait = Wait::new(what, self.timeout.min(lag.max(LEAST_LAG)), &self.stop);
        loop {
            match probe().await? {
                Some(found) => return Ok(found),
                None => wait.back_off().await?,
            }
        }
    }

    pub fn wait<'a>(&'a self, what: &'a str) -> Wait<'a> {
        Wait::new(what, self.timeout, &self.stop)
    }

    fn store<T>(
        &self,
        machine: &mut Machine,
        operation: &str,
        outcome: &Result<T, CallError>,
        state_of: impl Fn(&T) -> &Option<String>,
    ) -> Result<()> {
        let data = match outcome {
            Ok(step) => state_of(step),
            Err(CallError::Driver(error)) if error.state.is_some() => &error.state,
            Err(_) => return Ok(()),
        };
        let size = data.as_ref().map_or(0, String::len);
        ensure!(size <= MOST_STATE, "{operation} left {size} bytes of state; the most is 16 KiB");
        let wrap = |data| StepState { operation: operation.into(), data, extensions: Vec::new() };
        machine.state = data.clone().filter(|_| !self.forgetful).map(wrap);
        self.trace(&machine.name, |trace| trace.state = machine.state.clone());
        Ok(())
    }
}

pub fn code(error: &CallError) -> Option<Code> {
    match error {
        CallError::Driver(error) => Some(Code::from_number(error.code)),
        CallError::Fault(_) => None,
    }
}

fn leaves_doubt(error: &CallError) -> bool {
    match error {
        CallError::Driver(error) => !error.nothing_done,
        CallError::Fault(fault) => fault.request_sent,
    }
}
