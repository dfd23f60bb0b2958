//! Writes down one provider's revisions, status and Events, as soon as this host holds the lease.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Resource, ResourceExt};

use super::{Backoff, Host};
use crate::drivers::DriverEvent;
use crate::drivers::install::{KEPT_REVISIONS, Kept, Records, Revision, Status, plain};

const FENCE_POLL: Duration = Duration::from_millis(250);
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Scribe {
    host: Arc<Host>,
    records: Records,
    /// Revisions that have served and may not be stored yet, with their gzipped components.
    unkept: VecDeque<(Revision, Option<Bytes>)>,
    /// What the Events so far have said.
    announced: Option<Status>,
    /// What serves was chosen without the lease.
    stood_by: bool,
}

impl Scribe {
    pub fn new(host: Arc<Host>, provider: &str) -> Self {
        let records = Records::new(&host.loaders.cluster, provider);
        Self { host, records, unkept: VecDeque::new(), announced: None, stood_by: true }
    }

    pub fn keep(&mut self, revision: Revision, packed: Option<Bytes>) {
        // What served before is the leader's to keep.
        self.stood_by = self.may_write().is_err();
        let room = if self.stood_by { 0 } else { KEPT_REVISIONS - 1 };
        self.unkept.drain(..self.unkept.len().saturating_sub(room));
        self.unkept.push_back((revision, packed));
    }

    /// Takes back the last [`keep`](Self::keep), if that was of the bare built-in driver.
    pub fn withdraw_unconfigured(&mut self) {
        if self.unkept.back().is_some_and(|(revision, _)| revision.config_map.is_none()) {
            self.unkept.pop_back();
        }
    }

    /// Whether another host may have kept a newer revision than the one that serves here.
    pub fn has_stood_by(&self) -> bool {
        self.host.fence.is_some() && (self.stood_by || self.may_write().is_err())
    }

    /// Waits for the lease, and drops what this host meant to keep as a standby.
    pub async fn take_over(&mut self) {
        self.until_leading().await;
        self.unkept.clear();
    }

    async fn until_leading(&mut self) {
        while self.may_write().is_err() {
            self.stood_by = true;
            tokio::time::sleep(FENCE_POLL).await;
        }
        self.stood_by = false;
    }

    /// Returns once all is written. `status` is None if the provider has no ConfigMap.
    pub async fn write(&mut self, maps: &[Arc<ConfigMap>], status: Option<&Status>) {
        if self.host.fence.is_none() {
            return self.announce(maps, status);
        }
        let mut backoff = Backoff::up_to(Duration::from_secs(60));
        let mut warned = false;
        loop {
            self.until_leading().await;
            let attempt = tokio::time::timeout(WRITE_TIMEOUT, self.try_write(maps, status)).await;
            let Err(error) = attempt.context("the API server is silent").flatten() else { return };
            self.announce(maps, status);
            if let Some(map) = maps.first()
                && !std::mem::replace(&mut warned, true)
            {
                let message = format!("Cannot store the driver's revision and status: {error:#}");
                self.event(map, true, "DriverNotKept", message);
            }
            backoff.wait().await;
        }
    }

    async fn try_write(
        &mut self,
        maps: &[Arc<ConfigMap>],
        status: Option<&Status>,
    ) -> anyhow::Result<()> {
        let (stored, version) = self.records.status().await.map_err(plain)?.unzip();
        // What an earlier leader has said is not said again.
        self.announced = self.announced.take().or(stored.clone());
        self.write_revisions(status.is_some()).await?;
        self.may_write()?;
        self.announce(maps, status);
        match status {
            _ if stored.as_ref() == status => Ok(()),
            Some(status) => self.records.set_status(status, version.flatten()).await.map_err(plain),
            None => self.records.clear_status().await.map_err(plain),
        }
    }

    async fn write_revisions(&mut self, has_config_map: bool) -> anyhow::Result<()> {
        if self.unkept.is_empty() {
            return Ok(());
        }
        let mut history = self.records.revisions().await.map_err(plain)?;
        // A built-in driver that nobody has configured leaves no trace.
        let unconfigured = self.unkept.iter().all(|(revision, _)| revision.config_map.is_none());
        if history.is_empty() && unconfigured && !has_config_map {
            return Ok(());
        }
        while let Some((revision, packed)) = self.unkept.front().cloned() {
            let number = history.last().map_or(1, |newest| newest.number.saturating_add(1));
            let kept = Kept { number, created: None, revision: Some(revision), packed };
            if !history.last().is_some_and(|newest| same(newest, &kept)) {
                self.may_write()?;
                self.records.keep(&kept).await.map_err(plain)?;
                history.push(kept);
            }
            self.unkept.pop_front();
        }
        for old in history.iter().rev().skip(KEPT_REVISIONS) {
            self.may_write()?;
            self.records.forget(old.number).await.map_err(plain)?;
        }
        Ok(())
    }

    fn announce(&mut self, maps: &[Arc<ConfigMap>], status: Option<&Status>) {
        let before =
            self.announced.replace(status.cloned().unwrap_or_default()).unwrap_or_default();
        let (Some(status), Some((map, others))) = (status, maps.split_first()) else { return };
        let serving = status.serving.as_ref().map(|it| format!("{} ({})", it.version, it.digest));
        if (Status { ignored: status.ignored.clone(), ..before.clone() }) != *status {
            match (&status.refusal, serving) {
                (Some(cause), Some(serving)) => {
                    let message = format!("Refused: {cause}. Version {serving} goes on serving");
                    self.event(map, true, "DriverRefused", message);
                }
                (Some(cause), None) => {
                    self.event(
                        map,
                        true,
                        "DriverRefused",
                        format!("Refused: {cause}. No driver serves"),
                    );
                }
                (None, serving) => {
                    let message = format!("Version {} serves", serving.unwrap_or_default());
                    self.event(map, false, "DriverServing", message);
                    if !status.notes.is_empty() {
                        self.event(map, true, "DriverSettingsCut", status.notes.join("; "));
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
            (self.host.events)(DriverEvent {
                object: map.object_ref(&()),
                warning,
                reason,
                message,
            });
        }
    }

    fn may_write(&self) -> anyhow::Result<()> {
        ensure!(self.host.fence.as_ref().is_some_and(|open| open()), "the lease is not held");
        Ok(())
    }
}

fn same(one: &Kept, other: &Kept) -> bool {
    one.revision == other.revision && one.packed == other.packed
}
