//! Which driver answers for which provider right now.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::sync::{Semaphore, watch};

use super::install::{Loaded, Revision};

// Per revision, so that calls which hang use up nothing of another provider's or of a successor's.
// Reads are apart, so that hanging launches cannot hide a VM's death.
const WRITING_CALLS: usize = 32;
const READING_CALLS: usize = 16;

/// One revision in service. Calls in flight keep it alive after a swap.
pub struct Serving {
    pub revision: Revision,
    pub writing_slots: Arc<Semaphore>,
    pub reading_slots: Arc<Semaphore>,
    loaded: Shared<BoxFuture<'static, Result<Arc<Loaded>, String>>>,
    used: AtomicBool,
}

impl Serving {
    pub fn ready(loaded: Loaded) -> Arc<Self> {
        let serving = Self::lazy(loaded.revision.clone(), async { Ok(loaded) });
        serving.loaded.clone().now_or_never();
        serving
    }

    /// `load` starts when the driver is first asked for.
    pub fn lazy(
        revision: Revision,
        load: impl Future<Output = Result<Loaded, String>> + Send + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            revision,
            writing_slots: Arc::new(Semaphore::new(WRITING_CALLS)),
            reading_slots: Arc::new(Semaphore::new(READING_CALLS)),
            loaded: load.map(|loaded| loaded.map(Arc::new)).boxed().shared(),
            used: AtomicBool::new(false),
        })
    }

    pub async fn loaded(&self) -> Result<Arc<Loaded>, String> {
        self.loaded.clone().await
    }

    pub fn if_loaded(&self) -> Option<&Loaded> {
        self.loaded.peek()?.as_deref().ok()
    }

    pub fn mark_used(&self) {
        self.used.store(true, Ordering::Relaxed);
    }

    pub fn was_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }
}

#[derive(Clone)]
pub enum State {
    /// Calls wait, as the driver will be known shortly.
    Deciding,
    Serving(Arc<Serving>),
    /// With the cause.
    Unavailable(String),
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Deciding, Self::Deciding) => true,
            (Self::Serving(one), Self::Serving(other)) => Arc::ptr_eq(one, other),
            (Self::Unavailable(one), Self::Unavailable(other)) => one == other,
            _ => false,
        }
    }
}

/// One provider, as calls and metrics see it.
pub struct Slot {
    pub state: watch::Sender<State>,
    /// Its ConfigMap is refused.
    pub refused: AtomicBool,
}

/// Every provider that has a built-in driver or has had a ConfigMap.
#[derive(Default)]
pub struct Providers {
    /// False until the ConfigMaps have been listed, or that has been forbidden.
    pub known: watch::Sender<bool>,
    slots: Mutex<BTreeMap<String, Arc<Slot>>>,
}

impl Providers {
    pub fn add(&self, provider: &str) -> Arc<Slot> {
        let state = watch::Sender::new(State::Deciding);
        let slot = Arc::new(Slot { state, refused: AtomicBool::new(false) });
        self.slots().insert(provider.to_owned(), slot.clone());
        slot
    }

    pub fn slots(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Slot>>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
