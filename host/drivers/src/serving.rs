//! Which driver answers for which route right now.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::install::{Loaded, Revision};
use crate::route::Route;
use crate::slots::Slots;

/// One revision in service. Calls in flight keep it alive after a swap.
pub struct Serving {
    pub revision: Revision,
    /// Its own, so that calls which hang use up nothing of another provider's or of a successor's.
    pub(crate) slots: Slots,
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
            slots: Slots::default(),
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

    /// The built-in driver without a ConfigMap.
    pub fn is_unconfigured(&self) -> bool {
        self.revision.config_map.is_none()
    }

    pub fn mark_used(&self) {
        self.used.store(true, Ordering::Relaxed);
    }

    pub fn was_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }
}

/// By identity: a revision that is loaded again is another driver.
impl PartialEq for Serving {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

#[derive(Clone, Default, PartialEq)]
pub enum Availability {
    /// Calls wait, as the driver will be known shortly.
    #[default]
    Deciding,
    Serving(Arc<Serving>),
    /// With the cause.
    Refused(String),
    /// There is neither a ConfigMap nor a built-in driver.
    None,
}

/// A route's ConfigMaps, of which the first counts. None while listing them is forbidden.
pub type Wanted = Option<Vec<Arc<ConfigMap>>>;

/// One route: what its swap is to serve, and what calls and metrics see of that.
#[derive(Default)]
pub struct RouteStatus {
    pub wanted: watch::Sender<Wanted>,
    pub availability: watch::Sender<Availability>,
    /// Its ConfigMap is refused.
    pub refused: AtomicBool,
}

/// Every route that has a built-in driver or has had a ConfigMap.
#[derive(Default)]
pub struct Routes {
    /// False until the ConfigMaps have been listed, or that has been forbidden.
    pub known: watch::Sender<bool>,
    pub all: Mutex<BTreeMap<Route, Arc<RouteStatus>>>,
}
