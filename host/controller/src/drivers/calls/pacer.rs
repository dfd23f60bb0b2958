//! The paces in force. There is none until a cloud throttles.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::pace::{Pace, Turn};
use crate::drivers::metrics::Operation;

/// The calls that a cloud throttles together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Lane {
    pub provider: String,
    pub scope: String,
    pub operation: Operation,
}

#[derive(Default)]
pub struct Pacer(Mutex<HashMap<Lane, Pace>>);

impl Pacer {
    pub fn turn(&self, lane: &Lane, latest: Instant) -> Turn {
        let (mut paces, now) = (self.paces(), Instant::now());
        paces.retain(|_, pace| !pace.is_stale(now));
        paces.get_mut(lane).map_or(Turn::At(now), |pace| pace.turn(now, latest))
    }

    pub fn honours(&self, lane: &Lane, given: Instant) -> bool {
        self.paces().get(lane).is_none_or(|pace| pace.honours(given, Instant::now()))
    }

    pub fn accepted(&self, lane: &Lane, begun: Instant) {
        if let Some(pace) = self.paces().get_mut(lane) {
            pace.accepted(begun, Instant::now());
        }
    }

    pub fn throttled(&self, lane: &Lane, begun: Instant, asked: Option<Duration>) -> Duration {
        let (mut paces, now) = (self.paces(), Instant::now());
        let pace = paces.entry(lane.clone()).or_insert_with(|| Pace::new(now, fastrand::u64(..)));
        pace.throttled(begun, now, asked)
    }

    fn paces(&self) -> MutexGuard<'_, HashMap<Lane, Pace>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
