//! Calls a driver as the host would, and notes everything that it may have made.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rootstock_drivers::interface::{Failure, largest_batch};
use rootstock_lifecycle::driver::{
    Answer, Code, Deletion, Error, ListedVm, Machine, Progress, Request, StepState, Vm, VmState,
};
use rootstock_sandbox::Tap;
use tokio_util::sync::CancellationToken;

use super::wait::Wait;
use crate::workbench::subject::Subject;

/// Allowed even to a cloud that claims to have none.
const LEAST_LAG: Duration = Duration::from_secs(3);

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
    pub subject: Subject,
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

impl Deref for Session {
    type Target = Subject;

    fn deref(&self) -> &Subject {
        &self.subject
    }
}

impl Session {
    pub fn new(subject: Subject, timeout: Duration) -> Self {
        let prefix = format!("conformance-{:08x}", fastrand::u32(..));
        let (stop, traces) = Default::default();
        Self { subject, prefix, forgetful: false, stop, traces, timeout }
    }

    pub fn unstoppable(&self) -> Self {
        Self { stop: CancellationToken::new(), ..self.clone() }
    }

    pub fn through(&self, tap: Tap) -> Self {
        let mut tapped = self.clone();
        tapped.subject.add_tap(tap);
        tapped
    }

    pub fn with_spec(&self, provider_spec: &str) -> Self {
        let mut other = self.clone();
        other.subject.class.provider_spec = provider_spec.into();
        other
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
    pub async fn create_step(&self, machine: &Machine, absent: bool) -> Result<Answer, Failure> {
        self.trace(&machine.name, |_| ());
        let outcome = self.call().ask(self.launch(machine.clone(), absent)).await;
        let may_launch = machine.provider_id.is_none();
        self.trace(&machine.name, |trace| {
            let may_have_launched = match &outcome {
                Ok(Answer::Created { vm: Some(vm), .. }) if may_launch => {
                    trace.provider_ids.insert(vm.provider_id.clone())
                }
                Ok(_) => false,
                Err(Failure::OtherVm(id)) => trace.provider_ids.insert(id.clone()),
                Err(failure) => may_launch && !Error::from(failure.clone()).nothing_done,
            };
            if may_have_launched {
                trace.unaccounted = Some(Instant::now());
            }
        });
        outcome
    }

    /// Stores the provider ID in `machine` as soon as it is known.
    pub async fn create(&self, machine: &mut Machine, mut known_absent: bool) -> Result<Vm> {
        let step =
            async |it: &Machine| self.create_step(it, std::mem::take(&mut known_absent)).await;
        match self.until_done("create", machine, step).await? {
            Answer::Created { vm: Some(vm), .. } => Ok(vm),
            _ => bail!("create-machine was done without a VM"),
        }
    }

    pub async fn initialize(&self, machine: &mut Machine) -> Result<()> {
        let step = async |it: &Machine| match self.call().ask(Request::Initialize(it.clone())).await
        {
            Err(failure) if code(&failure) == Some(Code::Unimplemented) => {
                Ok(Answer::Initialized { progress: Progress::Done, addresses: vec![], state: None })
            }
            outcome => outcome,
        };
        self.until_done("initialize", machine, step).await.map(drop)
    }

    /// The provider IDs that were deleted, or `None` if nothing was found.
    pub async fn delete(&self, machine: &Machine) -> Result<Option<Vec<String>>> {
        let step = async |it: &Machine| {
            let outcome = self.call().ask(Request::Delete(it.clone())).await;
            if let Err(Failure::OtherVm(wrongly_deleted)) = &outcome {
                self.account_for(std::slice::from_ref(wrongly_deleted));
            }
            outcome
        };
        let answer = self.until_done("delete", &mut machine.clone(), step).await?;
        let Answer::Deleted { progress: Deletion::Deleted(ids), .. } = answer else {
            return Ok(None);
        };
        self.account_for(&ids);
        Ok(Some(ids))
    }

    /// Repeats a step for as long as it asks for that, and gives the last answer.
    async fn until_done(
        &self,
        operation: &str,
        machine: &mut Machine,
        mut step: impl AsyncFnMut(&Machine) -> Result<Answer, Failure>,
    ) -> Result<Answer> {
        let what = format!("{operation}-machine to be done");
        let mut wait = self.wait(&what);
        loop {
            let outcome = step(machine).await;
            self.store(machine, operation, &outcome);
            match wait.answer(outcome).await.with_context(|| format!("{operation}-machine"))? {
                Some(
                    Answer::Created { progress: Progress::Again(after), .. }
                    | Answer::Initialized { progress: Progress::Again(after), .. }
                    | Answer::Deleted { progress: Deletion::Again(after), .. },
                ) => wait.sleep(after).await?,
                Some(answer) => return Ok(answer),
                None => {}
            }
        }
    }

    /// One answer per Machine, asked for in batches of the size that the driver allows.
    pub async fn statuses(&self, machines: &[Machine]) -> Result<Vec<Option<Vm>>> {
        let mut vms = Vec::new();
        for batch in machines.chunks(largest_batch(&self.driver)) {
            let ask = async || self.call().statuses(batch).await?.into_iter().collect();
            vms.extend::<Vec<_>>(self.until_answered("get-machine-status", ask).await?);
        }
        Ok(vms)
    }

    /// `None` for a VM that is absent or terminal.
    pub async fn live_vm(&self, machine: &Machine) -> Result<Option<Vm>> {
        let vm = self.statuses(std::slice::from_ref(machine)).await?.pop().flatten();
        Ok(vm.filter(|vm| vm.state != VmState::Terminal))
    }

    /// Without what is terminal.
    pub async fn list(&self) -> Result<Vec<ListedVm>> {
        let listed =
            self.until_answered("list-machines", async || self.call().list().await).await?;
        Ok(listed.into_iter().filter(|entry| entry.state != VmState::Terminal).collect())
    }

    async fn until_answered<T>(
        &self,
        function: &'static str,
        ask: impl AsyncFn() -> Result<T, Failure>,
    ) -> Result<T> {
        let mut wait = self.wait("an answer");
        loop {
            if let Some(answer) = wait.answer(ask().await).await.context(function)? {
                return Ok(answer);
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

    pub fn store(&self, machine: &mut Machine, operation: &str, outcome: &Result<Answer, Failure>) {
        if let Ok(Answer::Created { vm: Some(vm), .. }) = outcome {
            machine.provider_id.get_or_insert_with(|| vm.provider_id.clone());
        }
        let data = match outcome {
            Ok(Answer::Created { state, .. } | Answer::Initialized { state, .. }) => state,
            Ok(Answer::Deleted { state, .. }) => state,
            Err(Failure::Driver(error)) if error.state.is_some() => &error.state,
            _ => return,
        };
        let wrap = |data| StepState { operation: operation.into(), data };
        machine.state = data.clone().filter(|_| !self.forgetful).map(wrap);
        self.trace(&machine.name, |trace| trace.state = machine.state.clone());
    }
}

/// None unless it is the driver's own error.
pub fn code(failure: &Failure) -> Option<Code> {
    if let Failure::Driver(error) = failure { Some(error.code) } else { None }
}

/// The error of a rule that has nothing to judge in this driver or cloud.
#[derive(Debug)]
pub struct NotApplicable(pub &'static str);

impl std::fmt::Display for NotApplicable {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.0)
    }
}

pub fn without_id(machine: &Machine) -> Machine {
    Machine { provider_id: None, state: None, ..machine.clone() }
}
