//! Which driver answers for which route right now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::install::{Counts, Loaded, Revision};
use crate::route::{Layer, Route};
use crate::slots::Slots;

/// One revision in service. Calls in flight keep it alive after a swap.
pub struct Serving {
    pub revision: Revision,
    /// Its own, so that calls which hang use up nothing of another provider's or of a successor's.
    pub(crate) slots: Slots,
    loaded: Shared<BoxFuture<'static, Result<Arc<Loaded>, String>>>,
    used: AtomicBool,
    calls: AtomicU64,
    failures: AtomicU64,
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
            calls: AtomicU64::new(0),
            failures: AtomicU64::new(0),
        })
    }

    pub async fn loaded(&self) -> Result<Arc<Loaded>, String> {
        self.loaded.clone().await
    }

    pub fn if_loaded(&self) -> Option<&Loaded> {
        self.loaded.peek()?.as_deref().ok()
    }

    /// What an optional route has in place of a built-in driver. It is never called.
    pub fn nothing() -> Arc<Self> {
        Self::lazy(Revision::default(), async { Err("it has no ConfigMap".into()) })
    }

    pub fn classes(&self) -> &[String] {
        self.revision.settings.classes.as_deref().unwrap_or_default()
    }

    pub fn count(&self, has_failed: bool) {
        self.calls.fetch_add(1, Ordering::Relaxed);
        self.failures.fetch_add(has_failed.into(), Ordering::Relaxed);
    }

    pub fn counts(&self) -> Counts {
        Counts {
            calls: self.calls.load(Ordering::Relaxed),
            failures: self.failures.load(Ordering::Relaxed),
        }
    }

    /// The built-in driver without a ConfigMap, or [`nothing`](Self::nothing).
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
    /// The classes that its ConfigMap names.
    pub named: Mutex<Vec<String>>,
    pub availability: Mutex<Availability>,
    /// Its ConfigMap is refused.
    pub refused: AtomicBool,
}

/// One route at one moment.
#[derive(Clone)]
pub struct Standing {
    pub route: Route,
    pub availability: Availability,
    /// The classes that its ConfigMap names.
    pub named: Vec<String>,
}

impl Standing {
    pub fn serving(&self) -> Option<&Arc<Serving>> {
        let Availability::Serving(serving) = &self.availability else { return None };
        Some(serving).filter(|it| !(self.route.is_optional() && it.is_unconfigured()))
    }
}

/// Every route that has a built-in driver or has had a ConfigMap.
#[derive(Default)]
pub struct Routes {
    /// The layers whose ConfigMaps have been listed, or for which that has been forbidden.
    pub known: watch::Sender<BTreeSet<Layer>>,
    pub all: Mutex<BTreeMap<Route, Arc<RouteStatus>>>,
    /// Tells that some route's availability has changed.
    pub changes: watch::Sender<()>,
    /// The providers for which this process has called a driver.
    pub called: Mutex<BTreeSet<String>>,
}

impl Routes {
    /// In the routes' order. None gives those of all providers.
    pub fn standings(&self, provider: Option<&str>) -> Vec<Standing> {
        let standing = |(route, status): (&Route, &Arc<RouteStatus>)| Standing {
            route: route.clone(),
            availability: status.availability.lock().clone(),
            named: status.named.lock().clone(),
        };
        let all = self.all.lock();
        all.iter()
            .filter(|(route, _)| provider.is_none_or(|it| it == route.provider))
            .map(standing)
            .collect()
    }
}
