//! Performs the steps of one route's swap, and chooses nothing.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::check::{Check, unread};
use super::state::{Candidate, Lease, Outcome, Step, Swap};
use super::writer::Writer;
use crate::context::DriverContext;
use crate::install::{
    DriverSpec, KeptRevision, Loader, Refusal, Revision, fingerprint, is_forbidden, last_writer,
};
use crate::route::Route;
use crate::serving::{Availability, RouteStatus, Routes, Serving};

const SLOW_LOAD: Duration = Duration::from_secs(20);
const LEASE_POLL: Duration = Duration::from_millis(250);

pub struct Task {
    context: Arc<DriverContext>,
    route: Route,
    loader: Arc<Loader>,
    routes: Arc<Routes>,
    status: Arc<RouteStatus>,
    writer: Writer,
}

impl Task {
    pub fn start(
        context: Arc<DriverContext>,
        route: &Route,
        loader: Loader,
        routes: Arc<Routes>,
        status: Arc<RouteStatus>,
    ) {
        let (writer, stop) = (Writer::new(context.clone(), route), context.stop.clone());
        let task =
            Self { context, route: route.clone(), loader: loader.into(), routes, status, writer };
        let span = tracing::info_span!("driver", provider = route.provider, layer = %route.layer, canary = route.canary);
        tokio::spawn(stop.run_until_cancelled_owned(task.run()).instrument(span));
    }

    async fn run(mut self) {
        let (mut swap, mut changes) = (Swap::default(), self.status.wanted.subscribe());
        let mut is_first = true;
        loop {
            let wanted = changes.borrow_and_update().clone();
            // Calls have gone on without this route, and go on so until its ConfigMap is accepted.
            if self.route.is_optional() && self.routes.called.lock().contains(&self.route.provider)
            {
                if is_first {
                    swap.want(&Some(Vec::new()), self.built_in(), self.lease());
                }
                swap.present.iter().for_each(|present| present.mark_used());
            }
            is_first = false;
            swap.want(&wanted, self.built_in(), self.lease());
            self.writer.warned = false;
            let steps = async {
                loop {
                    self.publish(&swap);
                    let outcome = self.perform(&mut swap, wanted.as_deref().unwrap_or(&[])).await;
                    swap.advance(outcome.unwrap_or_else(Outcome::Refused), self.lease());
                }
            };
            tokio::select! {
                () = steps => {}
                _ = changes.changed() => {}
            }
        }
    }

    async fn perform(
        &mut self,
        swap: &mut Swap,
        maps: &[Arc<ConfigMap>],
    ) -> Result<Outcome, Refusal> {
        Ok(match &swap.step {
            Step::Idle => std::future::pending().await,
            Step::FindKept => Outcome::Found(self.history().await?.pop().map(Box::new)),
            Step::Restore(kept)
                if self.route.is_optional() && kept.revision == Some(Revision::default()) =>
            {
                Outcome::Ready(Serving::nothing(), None)
            }
            Step::Restore(kept) => {
                let (loaded, raw) = self.loader.restore(kept).await?;
                self.pack(&(Serving::ready(loaded), raw)).await
            }
            Step::Load(_) => {
                let mut loading = pin!(self.load(&maps[0]));
                if let Ok(outcome) = timeout(SLOW_LOAD, &mut loading).await {
                    return outcome;
                }
                swap.advance(Outcome::Slow, self.lease());
                self.publish(swap);
                loading.await?
            }
            Step::Check(candidate, _) => {
                let (context, routes, route) = (&*self.context, &*self.routes, &self.route);
                let check = Check { context, routes, route, candidate: &candidate.0 };
                let changes = check.classes(swap.present.as_ref()).await?;
                if !changes.is_empty() && self.needs_trial(&candidate.0).await? {
                    if self.lease() == Lease::NotHeld {
                        return Ok(Outcome::Deferred);
                    }
                    // A built-in driver that has never served may ask another cloud than is meant.
                    if route.is_optional() || swap.last_good().is_some() {
                        check.try_on_fleet(&changes).await?;
                    }
                }
                self.pack(candidate).await
            }
            Step::AwaitLease(longest) => {
                let won = async {
                    while self.lease() != Lease::Held {
                        sleep(LEASE_POLL).await;
                    }
                    Outcome::LeaseWon
                };
                timeout(longest.unwrap_or(Duration::MAX), won).await.unwrap_or(Outcome::Waited)
            }
            Step::Record => self.writer.write(swap, maps).await,
            Step::Pause(time) => {
                sleep(*time).await;
                Outcome::Waited
            }
        })
    }

    fn lease(&self) -> Lease {
        let of = |is_open| if is_open { Lease::Held } else { Lease::NotHeld };
        self.context.fence.as_ref().map_or(Lease::Needless, |is_open| of(is_open()))
    }

    /// Not for what has served before, so that a rollback never waits for the cloud.
    async fn needs_trial(&self, candidate: &Serving) -> Result<bool, Refusal> {
        let (revision, digest) =
            (&candidate.revision, candidate.if_loaded().map(|it| it.driver.digest()));
        let has_served =
            |kept: &KeptRevision| kept.revision.as_ref().is_some_and(|it| it.acts_like(revision));
        Ok(revision.settings.skip_trial.as_deref() != digest
            && !self.history().await?.iter().any(has_served))
    }

    fn built_in(&self) -> Option<Arc<Serving>> {
        if self.route.is_optional() {
            return Some(Serving::nothing());
        }
        let loader = self.loader.clone();
        // In a task, so that it ends even if the call that asked first is dropped.
        let load = async move {
            let load = tokio::spawn(async move { loader.load(&DriverSpec::default(), &[]).await });
            let loaded = load.await.map_err(|error| error.to_string())?;
            loaded.map(|(loaded, _)| loaded).map_err(|refusal| refusal.cause)
        };
        self.loader.has_built_in().then(|| Serving::lazy(Revision::default(), load))
    }

    async fn load(&self, map: &ConfigMap) -> Result<Outcome, Refusal> {
        let spec = DriverSpec::read(map).map_err(Refusal::lasting)?;
        let history =
            if spec.settings.image.is_some() { self.history().await? } else { Vec::new() };
        let (mut loaded, raw) = self.loader.load(&spec, &history).await?;
        loaded.revision.config_map = Some(map.name_any());
        loaded.revision.fingerprint = fingerprint(map);
        loaded.revision.written_by = last_writer(map).and_then(|it| it.manager.clone());
        Ok(Outcome::Loaded((Serving::ready(loaded), raw)))
    }

    async fn history(&self) -> Result<Vec<KeptRevision>, Refusal> {
        match self.writer.records.revisions().await {
            Err(error) if is_forbidden(&error) => Ok(Vec::new()),
            listed => listed.map_err(unread("the kept revisions")),
        }
    }

    /// Before it serves, so that a change at this moment cannot leave it serving and unkept.
    async fn pack(&self, (driver, raw): &Candidate) -> Outcome {
        let packed = match raw.clone().filter(|_| self.lease() != Lease::Needless) {
            Some(raw) => self.loader.sources.store(&driver.revision, raw).await,
            None => None,
        };
        if let Some(identity) = driver.if_loaded().map(|loaded| loaded.identity()) {
            tracing::info!(identity.version, identity.digest, identity.source, "the driver serves");
        }
        Outcome::Ready(driver.clone(), packed)
    }

    fn publish(&self, swap: &Swap) {
        let (new, RouteStatus { availability, refused, .. }) = (&swap.availability, &*self.status);
        refused.store(swap.refusal.is_some(), Ordering::Relaxed);
        if std::mem::replace(&mut *availability.lock(), new.clone()) == *new {
            return;
        }
        self.routes.changes.send_replace(());
        if *new != Availability::Deciding {
            // Nobody listens once the controller has stopped.
            let _ = self.context.changed.send(self.route.provider.clone());
        }
    }
}
