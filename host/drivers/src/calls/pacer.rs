//! The paces in force. There is none until a cloud throttles, or a driver says that it soon will.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::pace::{Pace, Turn};

/// The calls that a cloud throttles together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Lane {
    pub provider: String,
    pub scope: String,
    pub operation: &'static str,
}

#[derive(Default)]
pub struct Pacer(Mutex<HashMap<Lane, Pace>>);

impl Pacer {
    pub fn turn(&self, lane: &Lane, latest: Instant) -> Turn {
        let (mut paces, now) = (self.0.lock(), Instant::now());
        paces.retain(|_, pace| !pace.is_stale(now));
        paces.get_mut(lane).map_or(Turn::At(now), |pace| pace.turn(now, latest))
    }

    pub fn honours(&self, lane: &Lane, given: Instant) -> bool {
        self.0.lock().get(lane).is_none_or(|pace| pace.honours(given, Instant::now()))
    }

    pub fn accepted(&self, lane: &Lane, begun: Instant) {
        if let Some(pace) = self.0.lock().get_mut(lane) {
            pace.accepted(begun, Instant::now());
        }
    }

    /// `remaining` is what is left of a budget that has run low.
    pub fn scarce(&self, lane: &Lane, begun: Instant, remaining: u32) {
        let (mut paces, now) = (self.0.lock(), Instant::now());
        let pace = paces.entry(lane.clone()).or_insert_with(|| Pace::new(now, fastrand::u64(..)));
        pace.scarce(begun, now, remaining);
    }

    pub fn throttled(&self, lane: &Lane, begun: Instant, asked: Option<Duration>) -> Duration {
        let (mut paces, now) = (self.0.lock(), Instant::now());
        let pace = paces.entry(lane.clone()).or_insert_with(|| Pace::new(now, fastrand::u64(..)));
        pace.throttled(begun, now, asked)
    }
}
