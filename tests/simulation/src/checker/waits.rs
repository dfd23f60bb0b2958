//! **no-silent-stall**: a Machine that has waited for long says why, in its status and in an Event.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, OperationState, Phase, Resource, keys};
use rootstock_lifecycle::Report;

use super::breach::Promise::NoSilentStall;
use super::breach::{Verdict, ensure};
use super::truth::Truth;
use crate::api::Change;
use crate::time::secs;

/// The promised minute, and some for the clocks of two leaders.
const LONG: Duration = secs(100);
const CHECK_PERIOD: Duration = secs(20);

#[derive(Default)]
pub(super) struct Rules {
    /// By Machine UID.
    waits: BTreeMap<String, Wait>,
    next_check: Timestamp,
}

struct Wait {
    /// When the status began to say what it says now.
    since: Timestamp,
    /// When it began to say what it said before. No Event from before then is about this wait.
    previous: Timestamp,
    /// Not if another wrote the status, nor twice.
    is_to_judge: bool,
}

impl Rules {
    pub(super) fn change(&mut self, change: &Change) {
        let Some(after) = change.after.machine() else { return };
        let before = change.before.as_ref().and_then(|before| before.machine());
        let says = |machine: &Machine| {
            (is_waiting(machine), machine.status.last_operation.description.clone())
        };
        let uid = &after.metadata.uid;
        if change.removed {
            self.waits.remove(uid);
        } else if before.is_none_or(|before| says(before) != says(after)) {
            let previous = self.waits.get(uid).map_or(change.at, |wait| wait.since);
            let is_to_judge = change.by_host || after.status.last_operation.description.is_empty();
            self.waits.insert(uid.clone(), Wait { since: change.at, previous, is_to_judge });
        }
    }

    pub(super) fn check(&mut self, truth: Truth) -> Verdict {
        let is_unhindered = truth.since(truth.journal.hindered_until) > LONG;
        if truth.api.now < self.next_check || !is_unhindered || !truth.settings.machine_half {
            return Ok(());
        }
        self.next_check = truth.api.now + CHECK_PERIOD;
        let own =
            truth.api.machines().filter(|it| it.metadata.namespace == truth.settings.namespace);
        for machine in own.filter(|machine| is_waiting(machine)) {
            let wait = self.waits.get_mut(&machine.metadata.uid);
            if let Some(wait) = wait.filter(|it| it.is_to_judge && truth.since(it.since) > LONG) {
                wait.is_to_judge = false;
                check_explained(truth, machine, wait.previous - truth.journal.worst.api_delay)?;
            }
        }
        Ok(())
    }
}

fn is_waiting(machine: &Machine) -> bool {
    if machine.metadata.is_deleting() {
        return machine.metadata.has_finalizer(keys::FINALIZER);
    }
    !matches!(machine.phase(), Phase::Running | Phase::Available)
        || machine.status.last_operation.state == OperationState::Processing
}

fn check_explained(truth: Truth, machine: &Machine, from: Timestamp) -> Verdict {
    let (name, phase) = (machine.name(), machine.phase());
    let cause = &machine.status.last_operation.description;
    ensure(!cause.is_empty(), NoSilentStall, name, || {
        format!("{name} waits in [{phase}], and its status names no cause")
    })?;
    let mut recent = truth.journal.reports.iter().rev().take_while(|(at, _)| *at >= from);
    let has_event = recent.any(|(_, report)| {
        matches!(report, Report::Event(event)
            if event.about.uid == machine.metadata.uid && event.message.contains(cause))
    });
    ensure(has_event, NoSilentStall, name, || {
        format!("{name} waits in [{phase}], and no Event says why: {cause}")
    })
}
