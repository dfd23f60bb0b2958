//! Starting points and questions that many tests share.

use jiff::Timestamp;
use rootstock_api::{LastOperation, NodeCondition};
pub use rootstock_simulation::prelude::*;

/// A world in which the Machine `m` runs on the Node [`NODE`].
pub fn one_running() -> World {
    running(machine("m"))
}

/// The Node of the first VM on AWS.
pub const NODE: &str = "ip-10-0-0-1";
/// The Node of the second.
pub const OTHER_NODE: &str = "ip-10-0-0-2";

pub fn running(machine: Value) -> World {
    let mut world = World::new();
    world.bring_up(machine);
    world
}

/// A world whose class `small` is of this flavour.
pub fn on(flavour: Flavour) -> World {
    let mut world = World::new();
    if flavour == Flavour::Azure {
        world.patch(Kind::Class, "small", json!({"provider": "Azure"}));
    }
    world
}

pub const FLAVOURS: [Flavour; 2] = [Flavour::Aws, Flavour::Azure];

pub fn spec(fields: Value) -> Value {
    json!({"spec": fields})
}

pub fn in_pool(name: &str) -> Value {
    machine(name).with(label(keys::POOL_LABEL, "pool"))
}

/// Fails unless `seen` is `expected`, give or take the rounding of stored times and a few requests.
#[track_caller]
pub fn assert_about(seen: Duration, expected: Duration) {
    assert!(
        seen.abs_diff(expected) <= secs(2),
        "expected about {expected:?}, and it took {seen:?}"
    );
}

#[track_caller]
pub fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

pub trait Scenes {
    /// Applies a Machine, waits until it runs and all is quiet, and forgets the requests so far.
    fn bring_up(&mut self, machine: Value);
    fn until_phase(&mut self, name: &str, phase: Phase, limit: Duration) -> Duration;
    fn until_gone(&mut self, kind: Kind, name: &str, limit: Duration) -> Duration;
    fn stays(&mut self, name: &str, phase: Phase, duration: Duration);
    fn phase(&self, name: &str) -> Phase;
    /// Each phase that the Machine has been in, in order.
    fn phases(&self, name: &str) -> Vec<Phase>;
    fn operation(&self, name: &str) -> LastOperation;
    /// As `Type/State`.
    fn step(&self, name: &str) -> String;
    fn description(&self, name: &str) -> String;
    fn condition(&self, node: &str, kind: &str) -> Option<NodeCondition>;
    fn requests_on(&self, verb: Verb, kind: Kind) -> Vec<&Request>;
    fn warnings(&self) -> Vec<String>;
    /// When an object of this name was first removed.
    fn removed_at(&self, kind: Kind, name: &str) -> Timestamp;
}

impl Scenes for World {
    #[track_caller]
    fn bring_up(&mut self, machine: Value) {
        let name = machine["metadata"]["name"].as_str().unwrap().to_owned();
        self.apply(machine);
        self.until_phase(&name, Phase::Running, mins(2));
        self.run(secs(5));
        self.forget();
    }

    #[track_caller]
    fn until_phase(&mut self, name: &str, phase: Phase, limit: Duration) -> Duration {
        self.run_until(limit, |world| world.phase(name) == phase)
    }

    #[track_caller]
    fn until_gone(&mut self, kind: Kind, name: &str, limit: Duration) -> Duration {
        self.run_until(limit, |world| !world.exists(kind, name))
    }

    #[track_caller]
    fn stays(&mut self, name: &str, phase: Phase, duration: Duration) {
        self.run_while(duration, |world| world.phase(name) == phase);
    }

    #[track_caller]
    fn phase(&self, name: &str) -> Phase {
        self.machine(name).phase().clone()
    }

    fn phases(&self, name: &str) -> Vec<Phase> {
        let versions =
            self.versions(Kind::Machine, name).filter_map(|change| change.after.machine());
        let mut phases: Vec<Phase> = versions.map(|machine| machine.phase().clone()).collect();
        phases.dedup();
        phases
    }

    #[track_caller]
    fn operation(&self, name: &str) -> LastOperation {
        self.machine(name).status.last_operation.clone()
    }

    #[track_caller]
    fn step(&self, name: &str) -> String {
        let operation = self.operation(name);
        format!("{}/{}", operation.kind, operation.state)
    }

    #[track_caller]
    fn description(&self, name: &str) -> String {
        self.operation(name).description
    }

    #[track_caller]
    fn condition(&self, node: &str, kind: &str) -> Option<NodeCondition> {
        self.node(node).condition(kind).cloned()
    }

    fn requests_on(&self, verb: Verb, kind: Kind) -> Vec<&Request> {
        self.calls(verb).into_iter().filter(|request| request.kind() == Some(kind)).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.events()
            .iter()
            .filter(|event| event.warning)
            .map(|event| event.message.clone())
            .collect()
    }

    #[track_caller]
    fn removed_at(&self, kind: Kind, name: &str) -> Timestamp {
        self.versions(kind, name).find(|change| change.removed).expect("it was removed").at
    }
}
