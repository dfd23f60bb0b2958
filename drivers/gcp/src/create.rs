//! Launches a Machine's one VM, or takes up the one that it has.

use std::time::Duration;

use rootstock_guest_sdk::clouds::gcp::{NAME_RULE, Zone, is_name};
use rootstock_guest_sdk::{
    Class, Code, Context, CreateStep, Error, Launch, Machine, Method, Result, Vm, VmState,
};

use crate::compute::Compute;
use crate::instance::{self, Instance};
use crate::launch_request::LaunchRequest;
use crate::memo::Memo;
use crate::operations::{self, Operation, PAUSE};
use crate::ownership::Ownership;
use crate::refusal::Stage;
use crate::{spec::Spec, validate};

/// Between two searches of the history, which draw on a small allowance.
const SEARCH_PAUSE: Duration = Duration::from_secs(10);

pub fn step(
    context: &Context,
    class: &Class,
    machine: &Machine,
    launch: &Launch,
) -> Result<CreateStep> {
    if machine.provider_id.is_none() {
        let mut found = validate::class(class, &launch.user_data);
        found.check(is_name(&machine.name), "the Machine's name", NAME_RULE);
        found.into_result()?;
    }
    let (spec, (zone, name)) = (Spec::lenient(class), Zone::of_machine(class, machine)?);
    let mut creation = Creation {
        provider_id: machine.provider_id.clone().unwrap_or_else(|| zone.provider_id(name)),
        compute: Compute::new(context, zone),
        ownership: Ownership::of(class, &spec),
        memo: Memo::of(machine),
        machine,
        name,
    };
    let outcome = match machine.provider_id {
        Some(_) => creation.follow(),
        None => creation.launch(&spec, launch),
    };
    let step = outcome.map_err(|error| creation.compute.account_for(error))?;
    Ok(if step.vm.is_some() { step.with_state(&creation.memo) } else { step })
}

struct Creation<'a> {
    compute: Compute<'a>,
    ownership: Result<Ownership<'a>>,
    machine: &'a Machine,
    name: &'a str,
    provider_id: String,
    memo: Memo,
}

impl Creation<'_> {
    /// A name is unique in its zone, and an insert never alters a VM that exists.
    fn launch(&mut self, spec: &Spec, launch: &Launch) -> Result<CreateStep> {
        if !launch.known_absent
            && let Some(found) = Instance::get(&self.compute, self.name)?
            && self.claims(&found)
        {
            return Ok(self.take_up(&found));
        }
        let ownership = self.ownership.as_ref().map_err(Error::clone)?;
        let body = LaunchRequest { spec, zone: &self.compute.zone, ownership, name: self.name }
            .body(&launch.user_data);
        let id = operations::launch_id(self.machine)
            .unwrap_or_else(|| operations::fresh_id(&self.compute));
        let doing = |error: Error| error.context(format!("making VM {}", self.name));
        match Operation::start(&self.compute, (Method::Post, "instances"), &id, Some(&body))
            .map_err(doing)?
        {
            Ok(operation) => {
                Ok(self.go_by(&operation).unwrap_or_else(|| self.starting(Duration::ZERO)))
            }
            Err(refusal) if refusal.proves_existence_of(&instance::path(self.name)) => {
                self.look()?.map_or(Ok(CreateStep::again(PAUSE)), Ok)
            }
            Err(refusal) => Err(doing(self.compute.error(&refusal, Stage::Launch))),
        }
    }

    /// Only reads.
    fn follow(&mut self) -> Result<CreateStep> {
        let operation = Operation::get(&self.compute, self.memo.operation.as_deref())?;
        if let Some(step) = operation.as_ref().and_then(|operation| self.go_by(operation)) {
            return Ok(step);
        }
        if let Some(step) = self.look()? {
            return Ok(step);
        }
        // A launch that fails leaves no VM, so its operation alone knows why.
        if operation.is_none() {
            let history = Operation::history(&self.compute, &[self.name])?;
            let launch = history.iter().find(|operation| operation.is_launch_of(self.machine));
            if let Some(step) = launch.and_then(|launch| self.go_by(launch)) {
                return Ok(step);
            }
        }
        Ok(self.starting(if operation.is_some() { PAUSE } else { SEARCH_PAUSE }))
    }

    /// `None` if the VM itself tells the rest.
    fn go_by(&mut self, launch: &Operation) -> Option<CreateStep> {
        self.memo.operation = Some(launch.name().to_owned());
        self.memo.id = Some(launch.target_id().to_owned());
        if launch.is_running() {
            return Some(self.starting(launch.next_look(self.compute.context.now())));
        }
        let refusal =
            launch.failure().filter(|it| !it.proves_existence_of(&instance::path(self.name)))?;
        let error = self.compute.error(&refusal, Stage::Launch);
        let vm = self.in_state(VmState::Terminal).with_reason(error.message, Some(error.code));
        Some(CreateStep::done(vm))
    }

    /// `None` while no VM of the name is shown.
    fn look(&mut self) -> Result<Option<CreateStep>> {
        match Instance::get(&self.compute, self.name)? {
            Some(found) if !self.claims(&found) => {
                let message = format!("the zone has a VM {} that is not this cluster's", self.name);
                Err(Error::new(Code::AlreadyExists, message))
            }
            found => Ok(found.map(|found| self.take_up(&found))),
        }
    }

    fn claims(&self, found: &Instance) -> bool {
        self.memo.claims(self.machine, &self.ownership, found)
    }

    /// A launch can fail for as long as its VM is starting.
    fn take_up(&mut self, found: &Instance) -> CreateStep {
        self.memo = Memo { id: Some(found.id().to_owned()), ..Memo::default() };
        let vm = found.report(&self.provider_id);
        match vm.state {
            VmState::Starting => CreateStep::again(PAUSE).with_vm(vm),
            _ => CreateStep::done(vm),
        }
    }

    fn starting(&self, wait: Duration) -> CreateStep {
        CreateStep::again(wait).with_vm(self.in_state(VmState::Starting))
    }

    fn in_state(&self, state: VmState) -> Vm {
        Vm::new(&self.provider_id, state).with_node_name(self.name)
    }
}
