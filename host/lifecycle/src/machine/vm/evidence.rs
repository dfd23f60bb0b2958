//! The cloud's word on a Machine whose kubelet is silent: **two-witnesses**.

use jiff::Timestamp;

use super::launches::Launches;
use crate::Facts;
use crate::driver::{Code, Vm, VmState};
use crate::machine::View;

const ABSENCES_NEEDED: u32 = 3;

#[derive(Default)]
pub struct Evidence {
    pub ask_at: Timestamp,
    /// The cloud's reason, once it has called the VM terminal.
    terminal: Option<(String, Option<Code>)>,
    absent: Option<Streak>,
}

struct Streak {
    first: Timestamp,
    last: Timestamp,
    answers: u32,
}

pub enum Verdict {
    Terminal { reason: String, code: Option<Code> },
    Absent,
}

impl Evidence {
    pub fn is_conclusive(&self) -> bool {
        self.terminal.is_some()
    }

    pub fn break_streak(&mut self) {
        self.absent = None;
    }

    /// Until the next round. Rounds are the same for all Machines, so that their questions merge.
    pub fn postpone(&mut self, facts: Facts) {
        let period = facts.settings.witness_period.as_millis().max(1) as i64;
        let round = facts.now.as_millisecond() / period + 1;
        self.ask_at = Timestamp::from_millisecond(round * period).unwrap_or(Timestamp::MAX);
    }

    pub fn saw(&mut self, vm: &Vm) {
        self.absent = None;
        self.terminal = (vm.state == VmState::Terminal).then(|| (vm.explain(), vm.reason_code));
    }

    pub fn saw_nothing(&mut self, view: &View, launches: &Launches) {
        if !view.is_kubelet_silent()
            || (!launches.has_joined(view) && launches.may_be_invisible(view))
        {
            return self.break_streak();
        }
        let now = view.facts.now;
        let streak = self.absent.get_or_insert(Streak { first: now, last: now, answers: 0 });
        streak.last = now;
        streak.answers += 1;
    }

    /// What both witnesses agree on.
    pub fn verdict(&self, view: &View) -> Option<Verdict> {
        let Facts { cache, settings, now, .. } = view.facts;
        // With no kubelet to ask, a launch that the cloud has given up still must not count as made.
        let has_no_witness = !view.has_target_cluster() && view.awaits_vm();
        if !(view.is_kubelet_silent() || has_no_witness) || cache.is_stale() {
            return None;
        }
        if let Some((reason, code)) = self.terminal.clone() {
            return Some(Verdict::Terminal { reason, code });
        }
        let streak = self.absent.as_ref()?;
        let is_recent = now <= streak.last + settings.witness_period * 2;
        let is_long = streak.answers >= ABSENCES_NEEDED
            && streak.last >= streak.first + settings.absence_evidence;
        (is_recent && is_long).then_some(Verdict::Absent)
    }
}
