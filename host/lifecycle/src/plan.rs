//! What a decision is about, and what comes out of it.

use jiff::Timestamp;
use rootstock_api::Meta;

use crate::arbiter::{Arbiter, Turn};
use crate::gate::{self, Cut, Permit};
use crate::{Action, Event, Facts, Finished, Kind, Purpose, Report, Step, Target, Wait};

/// The most requests of one sort in a plan. The next plan, which follows at once, has the rest.
pub const BURST: usize = 100;

/// What a decision is about. One subject has one plan in flight at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
pub enum Subject {
    #[display("MachineDeployment/{_0}")]
    Deployment(String),
    #[display("MachineSet/{_0}")]
    Set(String),
    #[display("Machine/{_0}")]
    Machine(String),
    #[display("MachineClass/{_0}")]
    Class(String),
    #[display("Secret/{_0}")]
    Secret(String),
    /// A Node that may have no Machine.
    #[display("Node/{_0}")]
    Node(String),
    /// Asks the cloud about the healthy Machines of a class.
    #[display("survey of MachineClass/{_0}")]
    Survey(String),
    #[display("notices of MachineClass/{_0}")]
    Notices(String),
    #[display("orphan sweep")]
    Sweep,
    #[display("API server check")]
    ApiServers,
}

/// The steps run side by side. When all have ended, the subject is planned again, with their
/// outcomes and with a cache that shows what they wrote.
#[derive(Debug, Default)]
pub struct Plan {
    pub arbiter: Arbiter,
    /// With no steps: when to plan again if nothing happens first.
    pub wake: Option<Timestamp>,
    /// Others that should be planned again.
    pub nudges: Vec<Subject>,
    pub reports: Vec<Report>,
}

impl Plan {
    /// The plan that follows the steps that have `finished`.
    pub fn after(finished: &[Finished]) -> Self {
        Self { arbiter: Arbiter::after(finished), ..Self::default() }
    }

    pub fn steps(&self) -> &[Step] {
        self.arbiter.steps()
    }

    pub fn act(&mut self, purpose: Purpose, action: Action, reason: impl Into<String>) -> Turn {
        self.arbiter.add(Step { purpose, action, reason: reason.into() })
    }

    /// Plans a write, if there is one to make, whose outcome no planner needs.
    pub fn write(&mut self, action: Option<Action>, reason: &str) -> Turn {
        action.map_or(Turn::Needless, |action| self.act(Purpose::Upkeep, action, reason))
    }

    pub fn reread(&mut self, target: Target, reason: &str) {
        self.act(Purpose::Reread, Action::Read(target), reason);
    }

    pub fn destroy(&mut self, purpose: Purpose, permit: Permit, reason: impl Into<String>) -> Turn {
        self.arbiter.add_permitted(purpose, permit, reason.into())
    }

    /// Deletes a Machine or a set, if the gate agrees.
    pub fn cut(&mut self, facts: Facts, kind: Kind, meta: &Meta, why: Cut) -> Result<Turn, Wait> {
        Ok(self.destroy(Purpose::Cut(why), gate::cut(facts, kind, meta, why)?, why.reason()))
    }

    /// Plans again at `time`, unless that has come. Returns whether it is still ahead.
    pub fn defer_until(&mut self, time: Timestamp, now: Timestamp) -> bool {
        if time > now {
            self.wake_at(time);
        }
        time > now
    }

    /// Keeps the earliest of the times given.
    pub fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    pub fn note(&mut self, about: Target, reason: &'static str, message: impl Into<String>) {
        self.tell(about, false, reason, message);
    }

    pub fn warn(&mut self, about: Target, reason: &'static str, message: impl Into<String>) {
        self.tell(about, true, reason, message);
    }

    pub fn tell(
        &mut self,
        about: Target,
        warning: bool,
        reason: &'static str,
        message: impl Into<String>,
    ) {
        self.reports.push(Report::Event(Event { about, warning, reason, message: message.into() }));
    }
}
