//! The cloud's word on a Machine whose kubelet is silent: **two-witnesses**.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Phase, keys};

use super::capacity;
use super::class;
use super::pass::Pass;
use crate::driver::{Code, Error, Request, Vm, VmState};
use crate::plan::Facts;

pub(super) const SOON: Duration = Duration::from_secs(1);
const ABSENCES_NEEDED: u32 = 3;

#[derive(Default)]
pub(super) struct Evidence {
    ask_at: Timestamp,
    /// The cloud's reason, once it has called the VM terminal.
    terminal: Option<(String, Option<Code>)>,
    absent: Option<Streak>,
}

struct Streak {
    first: Timestamp,
    last: Timestamp,
    answers: u32,
}

pub(super) enum Verdict {
    Terminal { reason: String, code: Option<Code> },
    Absent,
}

impl Evidence {
    pub fn break_streak(&mut self) {
        self.absent = None;
    }

    /// Until the next round. Rounds are the same for all Machines, so that their questions merge.
    pub fn postpone(&mut self, facts: Facts) {
        let period = facts.settings.witness_period.as_millis().max(1) as i64;
        let round = facts.now.as_millisecond() / period + 1;
        self.ask_at = Timestamp::from_millisecond(round * period).unwrap_or(Timestamp::MAX);
    }
}

fn is_silent(pass: &Pass) -> bool {
    pass.facts.settings.has_target_cluster
        && pass.node.is_none_or(|node| {
            node.condition("Ready").is_some_and(|ready| ready.status == "Unknown")
        })
}

/// On Azure a new VM has the ID of a lost one, and so pairs with the Node which that left behind.
fn has_joined(pass: &Pass) -> bool {
    let Some(node) = pass.node else {
        return !pass.machine.status.conditions.is_empty()
            || pass.machine.metadata.annotations.contains_key(keys::JOIN_DURATION);
    };
    let silent_since = node.condition("Ready").and_then(|ready| ready.last_transition_time);
    let last_heard = silent_since.unwrap_or(node.metadata.created());
    pass.record.last_launch.is_none_or(|launch| launch <= last_heard)
}

/// A time by which any launch for this Machine had been sent.
pub(super) fn launched_by(pass: &Pass) -> Timestamp {
    if let Some(launch) = pass.record.last_launch {
        return launch;
    }
    let transitions = pass
        .machine
        .status
        .conditions
        .iter()
        .filter_map(|condition| condition.last_transition_time);
    let pending_since = (*pass.machine.phase() == Phase::Pending).then(|| pass.phase_since());
    let signs_of_life = pass
        .node
        .map(|node| node.metadata.created())
        .into_iter()
        .chain(transitions)
        .chain(pending_since);
    let earliest = signs_of_life.min().filter(|_| pass.machine.provider_id().is_some());
    earliest.unwrap_or(pass.facts.took_over.max(pass.machine.metadata.created()))
}

pub(super) fn may_be_invisible(pass: &Pass) -> bool {
    pass.facts.now < launched_by(pass) + class::absence_window(pass)
}

pub(super) fn is_time_to_ask(pass: &mut Pass) -> bool {
    let can_ask =
        pass.class().is_some_and(|class| class.validation.is_some()) && !pass.calls_driver();
    let is_time = can_ask && pass.reached(pass.record.evidence.ask_at);
    if is_time {
        pass.record.evidence.postpone(pass.facts);
    }
    is_time
}

pub(super) fn ask_if_silent(pass: &mut Pass) {
    if pass.machine.provider_id().is_none() {
        return;
    }
    if !is_silent(pass) {
        // A VM whose kubelet speaks has not ended, whatever the cloud said.
        if pass.node.is_some() {
            pass.record.evidence = Evidence::default();
        }
    } else if pass.record.evidence.terminal.is_none() && is_time_to_ask(pass) {
        pass.call(Request::Status(pass.for_driver(&[])), "its kubelet is silent");
    }
}

pub(super) fn saw(pass: &mut Pass, vm: &Vm) {
    pass.record.evidence.absent = None;
    let reason = vm.reason.clone().unwrap_or_else(|| "no reason given".to_owned());
    let is_terminal = vm.state == VmState::Terminal;
    if is_terminal && vm.reason_code == Some(Code::ResourceExhausted) {
        capacity::lacking(pass, &Error::new(Code::ResourceExhausted, &reason));
    }
    pass.record.evidence.terminal = is_terminal.then_some((reason, vm.reason_code));
    if !is_terminal
        && !vm.initialized
        && matches!(pass.machine.phase(), Phase::Running | Phase::Unknown)
    {
        pass.warn_once(
            "Uninitialized",
            "The VM's settings have drifted from what initialization set".to_owned(),
        );
    }
}

pub(super) fn saw_nothing(pass: &mut Pass) {
    if !is_silent(pass) || (!has_joined(pass) && may_be_invisible(pass)) {
        return pass.record.evidence.break_streak();
    }
    let now = pass.facts.now;
    let streak =
        pass.record.evidence.absent.get_or_insert(Streak { first: now, last: now, answers: 0 });
    streak.last = now;
    streak.answers += 1;
}

/// What both witnesses agree on.
pub(super) fn verdict(pass: &Pass) -> Option<Verdict> {
    // With no kubelet to ask, a launch that the cloud has given up still must not count as made.
    let has_no_witness = !pass.facts.settings.has_target_cluster && pass.is_being_created();
    if !(is_silent(pass) || has_no_witness) || pass.facts.cache.is_stale() {
        return None;
    }
    let (evidence, settings) = (&pass.record.evidence, pass.facts.settings);
    if let Some((reason, code)) = evidence.terminal.clone() {
        return Some(Verdict::Terminal { reason, code });
    }
    let streak = evidence.absent.as_ref()?;
    let is_recent = pass.facts.now <= streak.last + settings.witness_period * 2;
    let is_long = streak.answers >= ABSENCES_NEEDED
        && streak.last >= streak.first + settings.absence_evidence;
    (is_recent && is_long).then_some(Verdict::Absent)
}
