//! Leader election on upstream's two leases, which are held together or not at all.

mod record;
mod watch;

use std::time::Duration;

use futures::future::join_all;
use rootstock_lifecycle::{ApiError, Settings};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use self::record::Record;
use self::watch::watch;
use crate::api::{Api, Collection};
use crate::fence::Fence;
use crate::options::Election;

pub(crate) const FLEET_LEASE: &str = "machine-controller-manager";
pub(crate) const MACHINE_LEASE: &str = "machine-controller";

/// Part of the five seconds that Gardener's pod has to stop in.
const RELEASE_DEADLINE: Duration = Duration::from_millis(1500);

pub(crate) struct Elector {
    api: Api,
    leases: Collection,
    timing: Election,
    pub identity: String,
    /// In the order in which they are taken.
    records: Vec<Record>,
}

impl Elector {
    pub fn new(api: &Api, settings: &Settings, timing: Election) -> Self {
        let leases = Collection::new("coordination.k8s.io/v1", "leases", &settings.namespace);
        let wanted = [(settings.fleet_half, FLEET_LEASE), (settings.machine_half, MACHINE_LEASE)];
        let names = wanted.into_iter().filter_map(|(wanted, name)| wanted.then_some(name));
        let host = rustix::system::uname();
        let suffix = getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
        Self {
            // One hung request must leave time for another.
            api: api.with_deadline(timing.renew_deadline / 2),
            records: names.map(|name| Record::new(name, leases.clone())).collect(),
            identity: format!("{}_{suffix:016x}", host.nodename().to_string_lossy()),
            leases,
            timing,
        }
    }

    /// The name and UID of each lease.
    pub fn leases(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.records.iter().map(|record| (record.name, record.uid()))
    }

    /// Waits until all leases are won.
    pub async fn win(&mut self) -> Fence {
        let (sender, mut watched) = mpsc::channel(8);
        let mut watches = JoinSet::new();
        let mut last_obstacle = None;
        loop {
            let obstacle = match self.try_to_win().await {
                Ok(Some(fence)) => return fence,
                Ok(None) => Ok(self.rivals()),
                Err(error) => Err(error),
            };
            match &obstacle {
                _ if last_obstacle.as_ref() == Some(&obstacle) => {}
                Ok(rivals) => tracing::info!("standing by: {rivals}"),
                Err(error) if error.is_conflict() => {
                    tracing::debug!("another was quicker: {error}")
                }
                Err(error) => {
                    tracing::warn!("cannot take the leases, and will keep trying: {error}")
                }
            }
            last_obstacle = Some(obstacle);
            if watches.is_empty() {
                for record in &self.records {
                    watches.spawn(watch(
                        self.api.clone(),
                        self.leases.clone(),
                        record.name,
                        sender.clone(),
                    ));
                }
            }
            self.wait_for_a_chance(&mut watched).await;
        }
    }

    /// Renews the leases until one is lost or `fence` falls, and leaves it shut.
    pub async fn keep(&mut self, fence: &Fence) {
        let api = self.api.behind(fence.gate());
        let renewals = async {
            let mut started = Instant::now();
            loop {
                sleep_until(started + self.timing.retry_period).await;
                started = Instant::now();
                let renew =
                    |record| renew(record, &api, &self.identity, self.timing.lease_duration);
                let results = join_all(self.records.iter_mut().map(renew)).await;
                if results.contains(&Ok(false)) {
                    return;
                }
                match results.into_iter().find_map(Result::err) {
                    None => fence.extend(started, self.timing.renew_deadline),
                    Some(error) => tracing::warn!("cannot renew the leases: {error}"),
                }
            }
        };
        tokio::select! {
            biased;
            () = fence.fallen() => {}
            () = renewals => fence.shut(),
        }
    }

    /// Gives up whichever leases are this process's. Nothing may be acting on them any more.
    pub async fn release(&mut self) {
        let releases = self.records.iter_mut().map(|record| async {
            loop {
                record.read(&self.api).await?;
                if record.holder() != self.identity {
                    return Ok(());
                }
                // A renewal that was cut short may still arrive in between.
                match record.release(&self.api).await {
                    Err(error) if error.is_conflict() => {}
                    result => return result,
                }
            }
        });
        match tokio::time::timeout(RELEASE_DEADLINE, join_all(releases)).await {
            Ok(results) => match results.into_iter().find_map(Result::err) {
                Some(error) => tracing::warn!("cannot release the leases: {error}"),
                None => tracing::debug!("no lease is held"),
            },
            Err(_) => tracing::warn!("cannot release the leases: no answer from the API server"),
        }
    }

    /// Takes none unless all are free: one that is held idle would block half of upstream.
    async fn try_to_win(&mut self) -> Result<Option<Fence>, ApiError> {
        let reads = join_all(self.records.iter_mut().map(|record| record.read(&self.api))).await;
        reads.into_iter().collect::<Result<(), _>>()?;
        if self.barred_until().is_some() {
            return Ok(None);
        }
        let fence = Fence::until(Instant::now() + self.timing.renew_deadline);
        for index in 0..self.records.len() {
            let taken =
                self.records[index].hold(&self.api, &self.identity, self.timing.lease_duration);
            if let Err(error) = taken.await {
                self.release().await;
                return Err(error);
            }
        }
        Ok(Some(fence))
    }

    /// Ends after the retry period, or as soon as the leases look free.
    async fn wait_for_a_chance(&mut self, watched: &mut mpsc::Receiver<Value>) {
        let retry = Instant::now() + self.timing.retry_period;
        let mut wake = self.barred_until().map_or(retry, |free| free.min(retry));
        loop {
            tokio::select! {
                () = sleep_until(wake) => return,
                Some(lease) = watched.recv() => {
                    let was_barred = self.barred_until().is_some();
                    self.records.iter_mut().for_each(|record| record.note_from_watch(&lease));
                    match self.barred_until() {
                        Some(free) => wake = free.min(retry),
                        None if was_barred => return,
                        None => {}
                    }
                }
            }
        }
    }

    fn barred_until(&self) -> Option<Instant> {
        self.records.iter().filter_map(|record| record.barred_until(&self.identity)).max()
    }

    fn rivals(&self) -> String {
        let barred = self.records.iter().filter(|each| each.barred_until(&self.identity).is_some());
        let rivals =
            barred.map(|each| format!("lease {} is held by {:?}", each.name, each.holder()));
        rivals.collect::<Vec<_>>().join(", ")
    }
}

/// False if another has taken the lease.
async fn renew(
    record: &mut Record,
    api: &Api,
    identity: &str,
    time: Duration,
) -> Result<bool, ApiError> {
    match record.hold(api, identity, time).await {
        Err(error) if error.is_conflict() || error.is_not_found() => record.read(api).await?,
        result => return result.map(|()| true),
    }
    if record.holder() != identity {
        return Ok(false);
    }
    record.hold(api, identity, time).await.map(|()| true)
}
