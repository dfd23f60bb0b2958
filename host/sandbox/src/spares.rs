//! An overlay's instances between calls. Making one would cost more than passing a call through it.
//!
//! An instance serves one set of credentials, so it can remember nothing that the cache could not.

use parking_lot::Mutex;
use wasmtime::{Store, component};

use crate::bindings::machines;
use crate::instance::Instance;

const MAX_SPARES: usize = 8;
/// Memory never shrinks, so an instance that leaks or has met a large answer is not kept.
const MAX_MEMORY_BYTES: usize = 4 << 20;

pub(crate) struct Spare {
    pub store: Store<Instance>,
    pub guest: Guest,
}

pub(crate) struct Guest {
    pub instance: component::Instance,
    /// Finding its functions checks all their types.
    pub machines: machines::Guest,
}

/// The one that was used last stands last.
#[derive(Default)]
pub(crate) struct Spares(Mutex<Vec<Spare>>);

impl Spares {
    pub fn take(&self, credentials: [u8; 32]) -> Option<Spare> {
        let mut spares = self.0.lock();
        let index = spares.iter().rposition(|it| it.store.data().credentials == credentials)?;
        Some(spares.remove(index))
    }

    /// After a call that has ended without a fault.
    pub fn keep(&self, mut spare: Spare) {
        let instance = spare.store.data_mut();
        if instance.holds_resources() || instance.allowance.memory > MAX_MEMORY_BYTES {
            return;
        }
        instance.disconnect();
        let mut spares = self.0.lock();
        if spares.len() == MAX_SPARES {
            spares.remove(0);
        }
        spares.push(spare);
    }
}
