//! Which Events repeat an earlier one, and which are too many.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use jiff::Timestamp;

use super::PendingEvent;
use crate::token_bucket::TokenBucket;

/// client-go's limits, here for each reason, so that a repeating Event hides no other.
const BURST: u32 = 25;
const PER_SECOND: f64 = 1.0 / 300.0;
const REMEMBERED: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Series {
    pub first: Timestamp,
    pub last: Timestamp,
    /// Includes repeats that were not sent.
    pub count: i32,
    /// Tells the Event's name from those of others about its object.
    pub suffix: u64,
    pub sent_before: bool,
}

/// Keeps hashes, so that its size does not follow the messages'.
#[derive(Default)]
pub(super) struct History {
    hasher: RandomState,
    series: HashMap<u64, (Timestamp, Series)>,
    allowances: HashMap<u64, (Timestamp, TokenBucket)>,
}

impl History {
    /// `None` if the object has had too many such Events.
    pub fn admit(&mut self, event: &PendingEvent, now: Timestamp) -> Option<Series> {
        let about = &event.about;
        let subject = (&about.kind, &about.name, &about.uid, event.reason, event.warning);
        let key = self.hasher.hash_one((subject, &event.message));
        let series = get_or_insert(&mut self.series, key, now, || Series {
            first: now,
            last: now,
            count: 0,
            suffix: fastrand::u64(..),
            sent_before: false,
        });
        (series.last, series.count) = (now, series.count.saturating_add(1));
        let key = self.hasher.hash_one(subject);
        let allowance =
            get_or_insert(&mut self.allowances, key, now, || TokenBucket::new(PER_SECOND, BURST));
        let admitted = allowance.try_take().then_some(*series);
        series.sent_before |= admitted.is_some();
        admitted
    }
}

/// A full map forgets the half that was used longest ago.
fn get_or_insert<T>(
    map: &mut HashMap<u64, (Timestamp, T)>,
    key: u64,
    now: Timestamp,
    new: impl FnOnce() -> T,
) -> &mut T {
    if map.len() >= REMEMBERED {
        let mut times: Vec<Timestamp> = map.values().map(|(used, _)| *used).collect();
        let median = *times.select_nth_unstable(REMEMBERED / 2).1;
        map.retain(|_, (used, _)| *used > median);
    }
    let (used, value) = map.entry(key).or_insert_with(|| (now, new()));
    *used = now;
    value
}
