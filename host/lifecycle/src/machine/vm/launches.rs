//! When a VM may have been launched for a Machine, and so how long *not found* means nothing.

use jiff::Timestamp;
use rootstock_api::Phase;

use crate::LifeStage;
use crate::driver::{Answer, Code, Error};
use crate::machine::{View, class};

#[derive(Default)]
pub struct Launches {
    /// This process set the finalizer, so it knows of every launch.
    pub begun_here: bool,
    pub begun_at: Timestamp,
    /// When the last request ended that may have launched a VM.
    pub last: Option<Timestamp>,
    /// The same, of those whose outcome is unknown.
    unanswered: Option<Timestamp>,
    /// A launch has begun that no refusal for lack of capacity has ended.
    pub is_under_way: bool,
}

impl Launches {
    pub fn note(&mut self, view: &View, may_make_vm: bool, answer: &Result<Answer, Error>) {
        if may_make_vm && !answer.as_ref().is_err_and(|error| error.nothing_done) {
            self.last = Some(view.facts.now);
            self.unanswered = self.last.filter(|_| answer.is_err()).or(self.unanswered);
            self.is_under_way = true;
        }
        if answer.as_ref().is_err_and(|it| it.code == Code::ResourceExhausted && !it.throttled) {
            self.is_under_way = false;
        }
    }

    /// Where a repeat could make a second VM: from when on a lookup would show the first.
    pub fn repeat_is_unsafe_until(&self, view: &View) -> Option<Timestamp> {
        view.class?.valid().filter(|valid| !valid.repeatable_launch)?;
        Some(self.in_doubt_since(view)? + class::absence_window(view.class))
    }

    /// From when on a lookup would show what a launch of unknown outcome has made.
    pub fn in_doubt_until(&self, view: &View) -> Option<Timestamp> {
        let until = self.in_doubt_since(view)? + class::deletion_window(view.class);
        Some(until).max(self.repeat_is_unsafe_until(view))
    }

    fn in_doubt_since(&self, view: &View) -> Option<Timestamp> {
        let inherited = (!self.begun_here).then(|| view.facts.took_over.max(view.meta().created()));
        self.unanswered.or(inherited)
    }

    pub fn is_none_possible(&self, view: &View) -> bool {
        self.begun_here && self.last.is_none() && view.machine.provider_id().is_none()
    }

    /// A time by which any launch had been sent.
    pub fn sent_by(&self, view: &View) -> Timestamp {
        if let Some(launch) = self.last {
            return launch;
        }
        let conditions = view.machine.status.conditions.iter();
        let transitions = conditions.filter_map(|condition| condition.last_transition_time);
        let pending_since = (*view.phase() == Phase::Pending).then(|| view.phase_since());
        let node_since = view.node.map(|node| node.metadata.created());
        let of_node = transitions.chain(node_since).filter(|_| !self.may_have_inherited_node(view));
        let signs_of_life = of_node.chain(pending_since);
        let earliest = signs_of_life.min().filter(|_| view.machine.provider_id().is_some());
        earliest.unwrap_or(view.facts.took_over.max(view.meta().created()))
    }

    pub fn may_be_invisible(&self, view: &View) -> bool {
        view.facts.now < self.sent_by(view) + class::absence_window(view.class)
    }

    /// On Azure a new VM has the ID of a lost one, and so pairs with the Node which that left behind.
    /// Only the process that launched it can tell the two apart.
    fn may_have_inherited_node(&self, view: &View) -> bool {
        self.last.is_none()
            && view.is_marked()
            && LifeStage::of(view.machine) == LifeStage::Creating
            && view.is_kubelet_silent()
    }

    pub fn has_joined(&self, view: &View) -> bool {
        if self.may_have_inherited_node(view) {
            return false;
        }
        let Some(node) = view.node else {
            return !view.machine.status.conditions.is_empty();
        };
        let silent_since = node.readiness_changed_at();
        let last_heard = silent_since.unwrap_or(node.metadata.created());
        self.last.is_none_or(|launch| launch <= last_heard)
    }
}
