//! When each subject is planned next.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;

use super::lanes::{Lane, Lanes, Work};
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
    /// Where it waits for its turn, once it is due.
    lane: Option<Lane>,
    queued_at: Option<Timestamp>,
    /// Kept through a chain of plans, so that work that has begun goes before work that has not.
    began: Timestamp,
    not_before: Timestamp,
    in_flight: usize,
    woken_in_flight: bool,
    finished: Vec<Finished>,
    setback: Setback,
    setbacks_in_a_row: u32,
}

pub(super) struct Queue<J> {
    slots: HashMap<Subject, Slot>,
    by_time: BTreeSet<(Timestamp, Subject)>,
    pub lanes: Lanes<J>,
}

impl<J> Queue<J> {
    pub(super) fn new() -> Self {
        Self { slots: HashMap::default(), by_time: BTreeSet::new(), lanes: Lanes::new() }
    }

    /// Plans `subject` at `time` or sooner.
    pub(super) fn wake(&mut self, subject: Subject, time: Timestamp) {
        let slot = match self.slots.get_mut(&subject) {
            Some(slot) => slot,
            None => self.slots.entry(subject.clone()).or_default(),
        };
        if slot.in_flight > 0 {
            slot.woken_in_flight = true;
            return;
        }
        // What has changed may move it to another lane.
        if let Some((lane, due)) = slot.lane.take().zip(slot.due) {
            let entry = (due, subject);
            self.lanes.remove_subject(&lane, &entry);
            self.by_time.insert(entry);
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
        let unsorted = self.by_time.iter().take_while(move |(time, _)| *time <= now);
        unsorted.map(|(_, subject)| subject).chain(self.lanes.subjects())
    }

    pub(super) fn next(
        &mut self,
        now: Timestamp,
        lane_of: impl Fn(&Subject) -> Lane,
    ) -> Option<Work<J>> {
        while self.next_due().is_some_and(|due| due <= now) {
            let entry = self.by_time.pop_first()?;
            let slot = self.slots.get_mut(&entry.1)?;
            slot.queued_at.get_or_insert(now);
            self.lanes.add_subject(slot.lane.insert(lane_of(&entry.1)).clone(), entry);
        }
        self.lanes.next()
    }

    /// For a subject whose turn it is: the outcomes of its last plan, and since when it has waited.
    pub(super) fn take(&mut self, subject: &Subject) -> Option<(Vec<Finished>, Timestamp)> {
        let slot = self.slots.get_mut(subject)?;
        (slot.lane, slot.began) = (None, slot.due.take()?);
        Some((std::mem::take(&mut slot.finished), slot.queued_at.take()?))
    }

    /// In no order.
    pub(super) fn unread_outcomes(&self) -> impl Iterator<Item = &Finished> {
        self.slots.values().flat_map(|slot| &slot.finished)
    }

    /// Records the plan that was made for a subject that was taken.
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
        // Most plans have one step, and an outcome is large.
        slot.finished.reserve_exact(slot.in_flight);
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
