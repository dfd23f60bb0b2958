//! Leader election on upstream's two leases, which are held together or not at all.

mod holder;
mod known;
mod watch;

use std::time::Duration;

use futures::future::join_all;
use rootstock_lifecycle::{ApiError, Settings};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

pub use self::holder::Holder;
use self::known::KnownLease;
use self::watch::watch;
use crate::client::{ApiClient, Collection};
use crate::fence::Fence;
use crate::options::Election;

pub(crate) const FLEET_LEASE: &str = "machine-controller-manager";
pub(crate) const MACHINE_LEASE: &str = "machine-controller";

/// Part of the five seconds that Gardener's pod has to stop in.
const RELEASE_DEADLINE: Duration = Duration::from_millis(1500);

pub(crate) fn leases_in(namespace: &str) -> Collection {
    Collection::new("coordination.k8s.io/v1", "leases", namespace)
}

pub(crate) struct Elector {
    api: ApiClient,
    timing: Election,
    pub identity: String,
    /// In the order in which they are taken.
    known: Vec<KnownLease>,
}

impl Elector {
    pub fn new(api: &ApiClient, settings: &Settings, timing: Election) -> Self {
        let leases = leases_in(&settings.namespace);
        let wanted = [(settings.fleet_half, FLEET_LEASE), (settings.machine_half, MACHINE_LEASE)];
        let names = wanted.into_iter().filter_map(|(wanted, name)| wanted.then_some(name));
        let identity = holder::new_identity();
        let lease =
            |name| KnownLease::new(name, leases.clone(), identity.clone(), timing.lease_duration);
        // One hung request must leave time for another.
        let api = api.with_deadline(timing.renew_deadline / 2);
        Self { api, timing, known: names.map(lease).collect(), identity }
    }

    /// The name and UID of each lease.
    pub fn leases(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.known.iter().map(|lease| (lease.name, lease.uid()))
    }

    /// Waits until all leases are won.
    pub async fn win(&mut self) -> Fence {
        let (sender, mut watched) = mpsc::channel(8);
        let mut watches = JoinSet::new();
        let mut last_obstacle = None;
        loop {
            let obstacle = match self.try_to_win().await {
                Ok(Some(fence)) => return fence,
                Ok(None) => Ok(self.other_holders()),
                Err(error) => Err(error),
            };
            match &obstacle {
                _ if last_obstacle.as_ref() == Some(&obstacle) => {}
                Ok(other_holders) => tracing::info!("standing by: {other_holders}"),
                Err(error) if error.is_conflict() => {
                    tracing::debug!("another was quicker: {error}")
                }
                Err(error) => {
                    tracing::warn!("cannot take the leases, and will keep trying: {error}")
                }
            }
            last_obstacle = Some(obstacle);
            if watches.is_empty() {
                for KnownLease { name, leases, .. } in &self.known {
                    watches.spawn(watch(self.api.clone(), leases.clone(), name, sender.clone()));
                }
            }
            self.wait_for_a_chance(&mut watched).await;
        }
    }

    /// Renews the leases until one is lost or `fence` closes, and leaves it closed.
    pub async fn keep(&mut self, fence: &Fence) {
        let api = self.api.fenced(fence.check());
        let renewals = async {
            let mut started = Instant::now();
            loop {
                sleep_until(started + self.timing.retry_period).await;
                started = Instant::now();
                let results = join_all(self.known.iter_mut().map(|lease| lease.renew(&api))).await;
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
            () = fence.closed() => {}
            () = renewals => fence.close(),
        }
    }

    /// Gives up whichever leases are this process's. Nothing may be acting on them any more.
    pub async fn release(&mut self) {
        let releases = self.known.iter_mut().map(|lease| lease.release(&self.api));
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
        let reads = join_all(self.known.iter_mut().map(|lease| lease.read(&self.api))).await;
        reads.into_iter().collect::<Result<(), _>>()?;
        if self.taken_until().is_some() {
            return Ok(None);
        }
        let fence = Fence::until(Instant::now() + self.timing.renew_deadline);
        for index in 0..self.known.len() {
            if let Err(error) = self.known[index].hold(&self.api).await {
                self.release().await;
                return Err(error);
            }
        }
        Ok(Some(fence))
    }

    /// Ends after the retry period, or as soon as the leases look free.
    async fn wait_for_a_chance(&mut self, watched: &mut mpsc::Receiver<Value>) {
        let retry = Instant::now() + self.timing.retry_period;
        let mut wake = self.taken_until().map_or(retry, |free| free.min(retry));
        loop {
            tokio::select! {
                () = sleep_until(wake) => return,
                Some(seen) = watched.recv() => {
                    let was_taken = self.taken_until().is_some();
                    self.known.iter_mut().for_each(|lease| lease.note_from_watch(&seen));
                    match self.taken_until() {
                        Some(free) => wake = free.min(retry),
                        None if was_taken => return,
                        None => {}
                    }
                }
            }
        }
    }

    fn taken_until(&self) -> Option<Instant> {
        self.known.iter().filter_map(KnownLease::taken_until).max()
    }

    fn other_holders(&self) -> String {
        let taken = self.known.iter().filter(|each| each.taken_until().is_some());
        let other_holders =
            taken.map(|each| format!("lease {} is held by {:?}", each.name, each.holder()));
        other_holders.collect::<Vec<_>>().join(", ")
    }
}
