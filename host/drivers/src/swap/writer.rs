//! Writes down one route's revisions, verdict and Events, while this host holds the lease.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::ensure;
use bytes::Bytes;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Resource, ResourceExt};

use super::state::{Outcome, Swap};
use crate::context::{DriverContext, DriverEvent};
use crate::install::{
    KEPT_REVISIONS, KeptRevision, Records, Revision, Verdict, fingerprint, plain,
};
use crate::route::Route;

type Unkept = VecDeque<(Revision, Option<Bytes>)>;

pub struct Writer {
    context: Arc<DriverContext>,
    pub records: Records,
    is_canary: bool,
    /// What the Events so far have said.
    announced: Option<Verdict>,
    /// An Event has said that writing fails.
    pub warned: bool,
}

impl Writer {
    pub fn new(context: Arc<DriverContext>, route: &Route) -> Self {
        let records = Records::new(&context.cluster, route);
        Self { context, records, is_canary: route.canary.is_some(), announced: None, warned: false }
    }

    pub async fn write(&mut self, swap: &mut Swap, maps: &[Arc<ConfigMap>]) -> Outcome {
        let verdict = verdict(swap, maps).await;
        let mut failure = None;
        if self.context.fence.is_some() {
            failure = self.store(maps, verdict.as_ref(), &mut swap.unkept).await.err();
        }
        self.announce(maps, verdict.as_ref());
        if let Some((error, map)) = failure.as_ref().zip(maps.first()).filter(|_| !self.warned) {
            let message = format!("Cannot store the driver's revision and status: {error:#}");
            self.event(map, true, "DriverNotKept", message);
        }
        self.warned = failure.is_some();
        if failure.is_none() { Outcome::Recorded } else { Outcome::NotRecorded }
    }

    async fn store(
        &mut self,
        maps: &[Arc<ConfigMap>],
        verdict: Option<&Verdict>,
        unkept: &mut Unkept,
    ) -> anyhow::Result<()> {
        let (stored, version) = self.records.verdict().await.map_err(plain)?.unzip();
        // What an earlier leader has said is not said again.
        self.announced = self.announced.take().or(stored.clone());
        if self.is_canary && verdict.is_none() {
            // A canary's revisions end with its ConfigMap, or every name ever used would leave some.
            unkept.retain(|(revision, _)| revision.config_map.is_none());
            for kept in self.records.revisions().await.map_err(plain)? {
                self.may_write()?;
                self.records.forget(kept.number).await.map_err(plain)?;
            }
        }
        self.write_revisions(unkept, verdict.is_some()).await?;
        self.may_write()?;
        self.announce(maps, verdict);
        match verdict {
            _ if stored.as_ref() == verdict => Ok(()),
            Some(verdict) => {
                self.records.set_verdict(verdict, version.flatten()).await.map_err(plain)
            }
            None => self.records.clear_verdict().await.map_err(plain),
        }
    }

    async fn write_revisions(
        &self,
        unkept: &mut Unkept,
        has_config_map: bool,
    ) -> anyhow::Result<()> {
        if unkept.is_empty() {
            return Ok(());
        }
        let mut history = self.records.revisions().await.map_err(plain)?;
        // A built-in driver that nobody has configured leaves no trace.
        let unconfigured = unkept.iter().all(|(revision, _)| revision.config_map.is_none());
        if history.is_empty() && unconfigured && !has_config_map {
            return Ok(());
        }
        while let Some((revision, packed)) = unkept.front().cloned() {
            let number = history.last().map_or(1, |newest| newest.number.saturating_add(1));
            let kept = KeptRevision { number, created: None, revision: Some(revision), packed };
            let same = |it: &KeptRevision| it.revision == kept.revision && it.packed == kept.packed;
            if !history.last().is_some_and(same) {
                self.may_write()?;
                self.records.keep(&kept).await.map_err(plain)?;
                history.push(kept);
            }
            unkept.pop_front();
        }
        for old in history.iter().rev().skip(KEPT_REVISIONS) {
            self.may_write()?;
            self.records.forget(old.number).await.map_err(plain)?;
        }
        Ok(())
    }

    fn announce(&mut self, maps: &[Arc<ConfigMap>], verdict: Option<&Verdict>) {
        let before =
            self.announced.replace(verdict.cloned().unwrap_or_default()).unwrap_or_default();
        let (Some(verdict), Some((map, others))) = (verdict, maps.split_first()) else { return };
        let serving = verdict.serving.as_ref().map(|it| format!("{} ({})", it.version, it.digest));
        if (Verdict { ignored: verdict.ignored.clone(), ..before.clone() }) != *verdict {
            match (&verdict.refusal, serving) {
                (Some(cause), serving) => {
                    let rest = serving.map(|it| format!("Version {it} goes on serving"));
                    let none = if verdict.stands_aside {
                        "Calls go on without it"
                    } else {
                        "No driver serves"
                    };
                    let rest = rest.as_deref().unwrap_or(none);
                    self.event(map, true, "DriverRefused", format!("Refused: {cause}. {rest}"));
                }
                (None, serving) => {
                    let message = format!("Version {} serves", serving.unwrap_or_default());
                    self.event(map, false, "DriverServing", message);
                    if !verdict.notes.is_empty() {
                        self.event(map, true, "DriverSettingsCut", verdict.notes.join("; "));
                    }
                }
            }
        }
        for other in others.iter().filter(|other| !before.ignored.contains(&other.name_any())) {
            let (chosen, ignored) = (map.name_any(), other.name_any());
            let message = format!(
                "ConfigMaps {chosen} and {ignored} are for the same provider. The oldest counts, \
                 then the first by name, so {ignored} is ignored"
            );
            self.event(other, true, "DriverConflict", message.clone());
            self.event(map, true, "DriverConflict", message);
        }
    }

    fn event(&self, map: &ConfigMap, warning: bool, reason: &'static str, message: String) {
        if warning {
            tracing::warn!(config_map = map.name_any(), "{message}");
        }
        if self.may_write().is_ok() {
            let object = map.object_ref(&());
            (self.context.events)(DriverEvent { object, warning, reason, message });
        }
    }

    fn may_write(&self) -> anyhow::Result<()> {
        ensure!(self.context.fence.as_ref().is_some_and(|open| open()), "the lease is not held");
        Ok(())
    }
}

/// None if the route has no ConfigMap.
async fn verdict(swap: &Swap, maps: &[Arc<ConfigMap>]) -> Option<Verdict> {
    let (map, others) = maps.split_first()?;
    let loaded = async { swap.last_good()?.loaded().await.ok() }.await;
    Some(Verdict {
        uid: map.uid().unwrap_or_default(),
        fingerprint: fingerprint(map),
        refusal: swap.refusal.as_ref().map(|refusal| refusal.cause.clone()),
        serving: loaded.as_ref().map(|loaded| loaded.identity()),
        reaches_nothing: loaded.as_ref().is_some_and(|loaded| loaded.reaches_nothing()),
        stands_aside: loaded.is_none() && swap.last_good().is_some_and(|it| it.is_unconfigured()),
        classes: swap.last_good().map(|it| it.classes().to_vec()).unwrap_or_default(),
        notes: loaded.map(|loaded| loaded.notes.clone()).unwrap_or_default(),
        ignored: others.iter().map(|map| map.name_any()).collect(),
    })
}
