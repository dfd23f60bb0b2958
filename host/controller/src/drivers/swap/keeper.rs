//! Decides which driver serves one provider.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use tokio::sync::watch;
use tracing::Instrument;

use super::scribe::Scribe;
use super::{Backoff, Host, Wanted};
use crate::drivers::calls::no_driver;
use crate::drivers::install::{
    Kept, Loaded, Loader, Records, Refusal, Revision, Spec, Status, check_classes, fingerprint,
    is_forbidden, plain,
};
use crate::drivers::serving::{Serving, Slot, State};

const LONGEST_RETRY: Duration = Duration::from_secs(30);
const LONGEST_HOLD: Duration = Duration::from_secs(20);

/// With its raw component, unless it is the built-in driver.
type Candidate = (Loaded, Option<Bytes>);

struct Keeper {
    host: Arc<Host>,
    provider: String,
    loader: Arc<Loader>,
    slot: Arc<Slot>,
    scribe: Scribe,
    serving: Option<Arc<Serving>>,
    /// False while the last good driver is still to be looked up among the kept revisions.
    caught_up: bool,
    /// What came of loading the ConfigMap, so that a retry neither compiles nor pulls it again.
    attempt: Option<Result<Candidate, Refusal>>,
}

pub fn start(host: &Arc<Host>, provider: String, wanted: Wanted) -> watch::Sender<Wanted> {
    let (sender, receiver) = watch::channel(wanted);
    let span = tracing::info_span!("driver", provider);
    let keeper = Keeper {
        host: host.clone(),
        loader: Arc::new(host.loaders.of(&provider)),
        slot: host.providers.add(&provider),
        scribe: Scribe::new(host.clone(), &provider),
        serving: None,
        caught_up: false,
        attempt: None,
        provider,
    };
    tokio::spawn(
        host.stop.clone().run_until_cancelled_owned(keeper.run(receiver)).instrument(span),
    );
    sender
}

impl Keeper {
    /// A change abandons whatever is under way, such as a slow pull.
    async fn run(mut self, mut wanted: watch::Receiver<Wanted>) {
        loop {
            let maps = wanted.borrow_and_update().clone();
            self.attempt = None;
            let settled = async {
                match &maps {
                    Some(maps) => self.settle(maps).await,
                    None => self.serve_built_in(),
                }
                std::future::pending().await
            };
            tokio::select! {
                () = settled => {}
                changed = wanted.changed() => if changed.is_err() { return },
            }
        }
    }

    async fn settle(&mut self, maps: &[Arc<ConfigMap>]) {
        let Some(map) = maps.first() else {
            self.serve_built_in();
            self.caught_up = true;
            self.scribe.keep(Revision::default(), None);
            return self.scribe.write(maps, None).await;
        };
        // The first class and its ConfigMap often arrive together, and the class must not reach
        // the built-in driver's cloud in the moment between.
        if self.last_good().is_none() {
            self.publish(State::Deciding);
        }
        let mut backoff = Backoff::up_to(LONGEST_RETRY);
        loop {
            let refusal = self.install(map).await.err();
            self.conclude(map, refusal.as_ref());
            let retries = refusal.as_ref().is_some_and(|it| it.may_pass || !self.caught_up);
            if refusal.is_some() && self.scribe.has_stood_by() {
                tokio::select! {
                    // The leader may have kept a revision that this host never saw.
                    () = self.scribe.take_over() => {
                        self.caught_up = false;
                        self.publish(State::Deciding);
                    }
                    () = backoff.wait(), if retries => {}
                }
                continue;
            }
            let status = self.status(maps, refusal.as_ref()).await;
            let written = self.scribe.write(maps, Some(&status));
            if !retries {
                return written.await;
            }
            // A write that keeps failing must not stop the retries.
            tokio::join!(tokio::time::timeout(LONGEST_RETRY, written), backoff.wait()).0.ok();
        }
    }

    /// What may stand in for a ConfigMap. A built-in driver that nobody has configured or called
    /// may not, as it could lead to another cloud than the one that is meant.
    fn last_good(&self) -> Option<&Arc<Serving>> {
        self.serving.as_ref().filter(|it| !is_unconfigured(it) || it.was_used())
    }

    fn serve_built_in(&mut self) {
        self.slot.refused.store(false, Ordering::Relaxed);
        if !self.serving.as_deref().is_some_and(is_unconfigured) {
            let loader = self.loader.clone();
            // In a task, so that it ends even if the call that asked first is dropped.
            let load = async move {
                let load = tokio::spawn(async move { loader.load(&Spec::default(), &[]).await });
                let loaded = load.await.map_err(|error| error.to_string())?;
                loaded.map(|(loaded, _)| loaded).map_err(|refusal| refusal.cause)
            };
            self.serving =
                self.loader.has_built_in().then(|| Serving::lazy(Revision::default(), load));
        }
        let none = || State::Unavailable(no_driver(&self.provider));
        self.publish(self.serving.clone().map_or_else(none, State::Serving));
    }

    async fn install(&mut self, map: &ConfigMap) -> Result<(), Refusal> {
        let fingerprint = fingerprint(map);
        let unrestored = if self.caught_up { None } else { self.catch_up(&fingerprint).await? };
        if self.serving.as_ref().is_some_and(|it| it.revision.fingerprint == fingerprint) {
            return Ok(());
        }
        let (mut loaded, raw) = self.preflight(map).await.map_err(|refusal| match unrestored {
            Some(why) if why.cause != refusal.cause => Refusal {
                cause: format!("{refusal}; nor can the last good driver be loaded: {why}"),
                ..refusal
            },
            _ => refusal,
        })?;
        (loaded.revision.config_map, loaded.revision.fingerprint) =
            (Some(map.name_any()), fingerprint);
        self.serve(loaded, raw).await;
        Ok(())
    }

    /// Puts the newest kept revision into service, or says why that is not possible.
    async fn catch_up(&mut self, wanted: &str) -> Result<Option<Refusal>, Refusal> {
        let Some(newest) = self.history().await?.pop() else { return Ok(None) };
        if newest.revision == Some(Revision::default()) && !self.loader.has_built_in() {
            return Ok(None);
        }
        if let Some(serving) = self.last_good()
            && newest.revision.as_ref() == Some(&serving.revision)
        {
            self.publish(State::Serving(serving.clone()));
            self.caught_up = true;
            return Ok(None);
        }
        let unchanged = newest.revision.as_ref().is_some_and(|it| it.fingerprint == wanted);
        match self.loader.restore(&newest).await {
            Ok((loaded, raw)) => self.serve(loaded, raw).await,
            // Loading the ConfigMap instead could follow a tag that has moved.
            Err(refusal) if unchanged && refusal.may_pass => return Err(refusal),
            Err(refusal) => return Ok(Some(refusal)),
        }
        Ok(None)
    }

    async fn preflight(&mut self, map: &ConfigMap) -> Result<Candidate, Refusal> {
        let attempt = match self.attempt.take() {
            Some(attempt) => attempt,
            None => self.load_without_holding_up(map).await,
        };
        let (loaded, raw) = attempt.inspect_err(|refusal| {
            self.attempt = (!refusal.may_pass).then(|| Err(refusal.clone()));
        })?;
        match self.check_classes(&loaded).await {
            Ok(()) => Ok((loaded, raw)),
            Err(refusal) => {
                self.attempt = Some(Ok((loaded, raw)));
                Err(refusal)
            }
        }
    }

    /// A silent registry must not keep calls from a driver that could serve them.
    async fn load_without_holding_up(&self, map: &ConfigMap) -> Result<Candidate, Refusal> {
        let mut loading = pin!(self.load(map));
        if let Ok(loaded) = tokio::time::timeout(LONGEST_HOLD, &mut loading).await {
            return loaded;
        }
        if let Some(serving) = self.last_good() {
            self.publish(State::Serving(serving.clone()));
        }
        loading.await
    }

    async fn load(&self, map: &ConfigMap) -> Result<Candidate, Refusal> {
        let spec = Spec::read(map).map_err(Refusal::lasting)?;
        let history =
            if spec.settings.image.is_some() { self.history().await? } else { Vec::new() };
        self.loader.load(&spec, &history).await
    }

    async fn check_classes(&self, candidate: &Loaded) -> Result<(), Refusal> {
        let Some(serving) = &self.serving else { return Ok(()) };
        let classes = self.host.loaders.cluster.classes(&self.provider).await.map_err(|error| {
            Refusal::passing(anyhow!("cannot read the classes to check it with: {}", plain(error)))
        })?;
        check_classes(candidate, &classes, async { serving.loaded().await.ok() }).await
    }

    async fn history(&self) -> Result<Vec<Kept>, Refusal> {
        match Records::new(&self.host.loaders.cluster, &self.provider).revisions().await {
            Err(error) if !is_forbidden(&error) => {
                Err(Refusal::passing(anyhow!("cannot read the kept revisions: {}", plain(error))))
            }
            listed => Ok(listed.unwrap_or_default()),
        }
    }

    async fn serve(&mut self, loaded: Loaded, raw: Option<Bytes>) {
        // First, so that no driver serves which a change at this moment would leave unkept.
        let packed = match raw.filter(|_| self.host.fence.is_some()) {
            Some(raw) => self.loader.store(&loaded.revision, raw).await,
            None => None,
        };
        let identity = loaded.identity();
        tracing::info!(identity.version, identity.digest, identity.source, "the driver serves");
        self.scribe.keep(loaded.revision.clone(), packed);
        let serving = Serving::ready(loaded);
        if is_unconfigured(&serving) {
            // It was restored, so it has served before. The ConfigMap still comes first.
            serving.mark_used();
        } else {
            self.publish(State::Serving(serving.clone()));
        }
        (self.serving, self.caught_up) = (Some(serving), true);
    }

    fn conclude(&mut self, map: &ConfigMap, refusal: Option<&Refusal>) {
        self.slot.refused.store(refusal.is_some(), Ordering::Relaxed);
        if self.last_good().is_none() {
            self.scribe.withdraw_unconfigured();
        }
        self.publish(match self.last_good() {
            Some(serving) => State::Serving(serving.clone()),
            None => State::Unavailable(format!(
                "no driver serves, as ConfigMap {} is refused: {}",
                map.name_any(),
                refusal.map_or("", |refusal| &refusal.cause)
            )),
        });
    }

    async fn status(&self, maps: &[Arc<ConfigMap>], refusal: Option<&Refusal>) -> Status {
        let loaded = match self.last_good() {
            Some(serving) => serving.loaded().await.ok(),
            None => None,
        };
        Status {
            uid: maps[0].uid().unwrap_or_default(),
            fingerprint: fingerprint(&maps[0]),
            refusal: refusal.map(|refusal| refusal.cause.clone()),
            serving: loaded.as_ref().map(|loaded| loaded.identity()),
            notes: loaded.map(|loaded| loaded.notes.clone()).unwrap_or_default(),
            ignored: maps[1..].iter().map(|map| map.name_any()).collect(),
        }
    }

    fn publish(&self, state: State) {
        let decided = state != State::Deciding;
        let changed = (self.slot.state)
            .send_if_modified(|old| std::mem::replace(old, state.clone()) != state);
        if changed && decided {
            // Nobody listens once the controller has stopped.
            let _ = self.host.changed.send(self.provider.clone());
        }
    }
}

/// The built-in driver without a ConfigMap.
fn is_unconfigured(serving: &Serving) -> bool {
    serving.revision.config_map.is_none()
}
