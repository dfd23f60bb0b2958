//! When each subject is planned next.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::{ApiError, Finished, Outcome, Subject, doubling};

/// Why the last plan's requests did not all succeed.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Setback {
    #[default]
    None,
    /// The cache was behind. The watch event that mends that ends the wait.
    Conflict,
    Failure,
    /// By a dry run.
    Withheld,
}

#[derive(Default)]
struct Slot {
    due: Option<Timestamp>,
    /// Kept through a chain of plans, so that work that has begun goes before work that has not.
    began: Timestamp,
    not_before: Timestamp,
    in_flight: usize,
    woken_in_flight: bool,
    finished: Vec<Finished>,
    setback: Setback,
    setbacks_in_a_row: u32,
}

#[derive(Default)]
pub(super) struct Queue {
    slots: BTreeMap<Subject, Slot>,
    by_time: BTreeSet<(Timestamp, Subject)>,
}

impl Queue {
    /// Plans `subject` at `time` or sooner.
    pub(super) fn wake(&mut self, subject: Subject, time: Timestamp) {
        let slot = self.slots.entry(subject.clone()).or_default();
        if slot.in_flight > 0 {
            slot.woken_in_flight = true;
            return;
        }
        let time = time.max(slot.not_before);
        if slot.due.is_some_and(|due| due <= time) {
            return;
        }
        if let Some(due) = slot.due.replace(time) {
            self.by_time.remove(&(due, subject.clone()));
        }
        self.by_time.insert((time, subject));
    }

    pub(super) fn next_due(&self) -> Option<Timestamp> {
        self.by_time.first().map(|(time, _)| *time)
    }

    pub(super) fn due(&self, now: Timestamp) -> impl Iterator<Item = &Subject> {
        self.by_time.iter().take_while(move |(time, _)| *time <= now).map(|(_, subject)| subject)
    }

    /// A subject that is due, with the outcomes of its last plan.
    pub(super) fn pop(&mut self, now: Timestamp) -> Option<(Subject, Vec<Finished>)> {
        self.next_due().filter(|due| *due <= now)?;
        let (due, subject) = self.by_time.pop_first()?;
        let slot = self.slots.get_mut(&subject)?;
        (slot.due, slot.began) = (None, due);
        Some((subject, std::mem::take(&mut slot.finished)))
    }

    /// Records the plan that was made for a popped subject.
    pub(super) fn planned(
        &mut self,
        subject: &Subject,
        steps: usize,
        not_before: Option<Timestamp>,
    ) {
        let Some(slot) = self.slots.get_mut(subject) else { return };
        slot.in_flight = steps;
        slot.not_before = not_before.unwrap_or_default();
        if steps == 0 {
            slot.setbacks_in_a_row = 0;
            if not_before.is_none() {
                self.slots.remove(subject);
            }
        }
    }

    pub(super) fn finish(
        &mut self,
        subject: Subject,
        step: Finished,
        setback: Setback,
        now: Timestamp,
    ) {
        let Some(slot) = self.slots.get_mut(&subject) else { return };
        if let Outcome::Failed(ApiError { retry_after: Some(wait), .. }) = step.outcome
            && setback == Setback::Failure
        {
            slot.not_before = slot.not_before.max(now + wait);
        }
        slot.finished.push(step);
        slot.setback = slot.setback.max(setback);
        slot.in_flight -= 1;
        if slot.in_flight > 0 {
            return;
        }
        let woken = std::mem::take(&mut slot.woken_in_flight);
        let setback = std::mem::take(&mut slot.setback);
        let retry = now
            + doubling(Duration::from_millis(250), slot.setbacks_in_a_row, Duration::from_secs(10));
        slot.setbacks_in_a_row += u32::from(setback != Setback::None);
        let time = match setback {
            Setback::None => slot.began,
            Setback::Conflict | Setback::Withheld if woken => now,
            Setback::Conflict => retry,
            Setback::Failure => {
                slot.not_before = slot.not_before.max(retry);
                retry
            }
            Setback::Withheld => return,
        };
        self.wake(subject, time);
    }
}
