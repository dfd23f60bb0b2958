//! A fault for the first call of each kind.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rootstock_devcluster::simulator::{Call, Fault, Operation, Simulator};

/// In a pool, each strike stops one Machine and lets the next get a step further. So a single kill
/// finds Machines after every step.
#[derive(Clone, Default)]
pub struct Strikes(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    all: Vec<Call>,
    /// The names of those since the last [`Strikes::begin_again`].
    recent: BTreeSet<String>,
    spares_launches: bool,
    unhandled_since: Option<Instant>,
}

impl Strikes {
    pub fn inject(&self, cloud: &Simulator, fault: Fault, may_strike: fn(&Call) -> bool) {
        let record = self.0.clone();
        cloud.inject(move |call: &Call| may_strike(call) && record.lock().strike(call), fault);
    }

    /// Each kind of call can be struck once more.
    pub fn begin_again(&self, spares_launches: bool) {
        let mut record = self.0.lock();
        record.recent.clear();
        record.spares_launches = spares_launches;
    }

    /// True once for each series of strikes, when none has come for `lull`.
    pub fn take_series(&self, lull: Duration) -> bool {
        self.0.lock().unhandled_since.take_if(|last| last.elapsed() >= lull).is_some()
    }

    pub fn is_series_open(&self) -> bool {
        self.0.lock().unhandled_since.is_some()
    }

    pub fn all(&self) -> Vec<Call> {
        self.0.lock().all.clone()
    }
}

impl Record {
    fn strike(&mut self, call: &Call) -> bool {
        let is_spared = self.spares_launches && call.operation == Operation::Launch;
        let is_struck = !is_spared && self.recent.insert(call.name.clone());
        if is_struck {
            self.all.push(call.clone());
            self.unhandled_since = Some(Instant::now());
        }
        is_struck
    }
}

pub fn is_write(call: &Call) -> bool {
    use Operation::{Initialize, Launch, Tag, Terminate};
    matches!(call.operation, Launch | Initialize | Terminate | Tag)
}
