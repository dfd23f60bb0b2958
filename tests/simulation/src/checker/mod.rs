//! Judges the design's promises from the truth: what the API server and the cloud hold, and what
//! the host asked of them. It shares no code with the planner and never reads the host's memory.

pub(crate) mod bounds;
mod creation;
mod failure;
mod removal;
mod rollout;
mod sweep;

use rootstock_api::{Machine, Node};
use rootstock_lifecycle::Kind;

use crate::{Request, Vm, World};

#[derive(Clone, Debug, PartialEq)]
pub struct Breach {
    /// One of the design's promises, or `convergence` or `no-panic-or-spin`.
    pub promise: &'static str,
    /// The name of the object that the trace should follow. Empty for all.
    pub suspect: String,
    pub what: String,
}

impl Breach {
    pub(crate) fn new(promise: &'static str, suspect: &str, what: impl Into<String>) -> Self {
        Self { promise, suspect: suspect.to_owned(), what: what.into() }
    }
}

pub(crate) type Verdict = Result<(), Breach>;

pub(crate) fn ensure(
    holds: bool,
    promise: &'static str,
    suspect: &str,
    what: impl FnOnce() -> String,
) -> Verdict {
    if holds { Ok(()) } else { Err(Breach::new(promise, suspect, what())) }
}

#[derive(Default)]
pub(crate) struct Checker {
    requests_judged: usize,
    changes_judged: usize,
    creation: creation::Judge,
    failure: failure::Judge,
    removal: removal::Judge,
    rollout: rollout::Judge,
    sweep: sweep::Judge,
}

impl Checker {
    /// Judges all that has happened since the last call, which must be one step at most.
    pub(crate) fn judge(&mut self, world: &World) -> Verdict {
        let requests = &world.journal.requests[self.requests_judged..];
        for request in requests {
            self.requests_judged += 1;
            self.creation.request(world, request)?;
            self.failure.request(request);
            self.removal.request(world, request)?;
            self.sweep.request(world, request)?;
        }
        for change in &world.history()[self.changes_judged..] {
            self.changes_judged += 1;
            let cause = requests.last().filter(|_| change.by_host);
            self.sweep.change(change);
            self.creation.change(world, change)?;
            self.failure.change(world, change)?;
            self.removal.change(world, change, cause)?;
            self.rollout.change(world, change, cause)?;
        }
        Ok(())
    }
}

fn vm_of<'a>(world: &'a World, machine: &str) -> Option<&'a Vm> {
    world.cloud.vms.iter().rfind(|vm| vm.machine_name == machine)
}

/// A creation that lands late can take the name of a Machine that was removed by force. That makes
/// another Machine, and the VMs of the first are the sweep's. A restore makes the same Machine.
fn vms_of<'a>(world: &'a World, machine: &'a str) -> impl Iterator<Item = &'a Vm> {
    let is_of_namesake = move |vm: &Vm| {
        let births =
            world.versions(Kind::Machine, machine).filter(|change| change.before.is_none());
        let mut later = births.skip_while(|birth| birth.after.meta().uid != vm.machine_uid).skip(1);
        later.any(|birth| birth.by_host)
    };
    world.cloud.vms.iter().filter(move |vm| vm.machine_name == machine && !is_of_namesake(vm))
}

/// In these runs no two VMs share a Node name, but those of one Machine.
fn vm_under<'a>(world: &'a World, node: &str) -> Option<&'a Vm> {
    world.cloud.vms.iter().rfind(|vm| vm.node_name == node)
}

fn node_of<'a>(world: &'a World, machine: &str) -> Option<&'a Node> {
    world.api.node(&vm_of(world, machine)?.node_name).map(AsRef::as_ref)
}

/// Whether the Node is Ready, and had been for so long that the host knew it when it sent `request`.
fn was_known_ready(node: &Node, request: &Request) -> bool {
    let ready = node.condition("Ready").filter(|ready| ready.status == "True");
    let since = ready.and_then(|ready| ready.last_transition_time);
    since.is_some_and(|since| since + bounds::BLINDNESS < request.sent)
}

fn is_restored(machine: &Machine, node: &Node) -> bool {
    node.metadata.created() < machine.metadata.created()
}
