//! How many calls of one driver run at once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

const SHARED: usize = 28;
const OWN: usize = 4;

/// Each operation has its slots, and each class a few more of its own, so that calls which hang
/// hold up neither another operation nor another class.
#[derive(Default)]
pub struct Slots(Mutex<HashMap<Holder, Arc<Semaphore>>>);

/// An operation, and a class unless all share them.
type Holder = (&'static str, Option<String>);

impl Slots {
    pub async fn take(
        &self,
        operation: &'static str,
        class: &str,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        let [own, shared] = {
            let mut all = self.0.lock();
            all.retain(|_, slots| Arc::strong_count(slots) > 1);
            [(Some(class.to_owned()), OWN), (None, SHARED)].map(|(class, size)| {
                all.entry((operation, class)).or_insert_with(|| Semaphore::new(size).into()).clone()
            })
        };
        tokio::select! {
            biased;
            slot = own.acquire_owned() => slot,
            slot = shared.acquire_owned() => slot,
        }
    }
}
