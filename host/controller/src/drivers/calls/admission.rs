//! What a call waits for before it runs: a driver, its turn and a free slot.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rootstock_lifecycle::driver::{Code, Error};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{sleep_until, timeout, timeout_at};

use super::Caller;
use super::pace::Turn;
use super::pacer::Lane;
use crate::drivers::install::Loaded;
use crate::drivers::metrics::Operation;
use crate::drivers::serving::{Serving, State};

const DRIVER_PATIENCE: Duration = Duration::from_secs(30);
const PACE_PATIENCE: Duration = Duration::from_secs(2);
const SLOT_PATIENCE: Duration = Duration::from_secs(30);
const BUSY_RETRY: Duration = Duration::from_secs(5);

pub struct Ready {
    pub loaded: Arc<Loaded>,
    serving: Arc<Serving>,
    /// Changes when `serving` is swapped.
    state: watch::Receiver<State>,
}

/// Holds a slot until it is dropped.
pub struct Admitted {
    pub loaded: Arc<Loaded>,
    pub begun: Instant,
    _slot: OwnedSemaphorePermit,
}

impl Caller {
    pub async fn ready(&self, provider: &str) -> Result<Ready, Error> {
        let waiting = |cause| unavailable(provider, cause, Code::Unavailable);
        let mut known = self.providers.known.subscribe();
        if timeout(DRIVER_PATIENCE, known.wait_for(|known| *known)).await.is_err() {
            return Err(waiting("the driver ConfigMaps could not be listed yet"));
        }
        let state = self.providers.slots().get(provider).map(|slot| slot.state.subscribe());
        let Some(state) = state else {
            return Err(unavailable(provider, &no_driver(provider), Code::FailedPrecondition));
        };
        match timeout(DRIVER_PATIENCE, decided(state)).await {
            Ok(ready) => ready.map_err(|why| unavailable(provider, &why, Code::FailedPrecondition)),
            Err(_) => Err(waiting("its driver is still being loaded")),
        }
    }

    pub async fn admit(&self, lane: &Lane) -> Result<Admitted, Error> {
        let mut ready = self.ready(&lane.provider).await?;
        let arrived = Instant::now();
        loop {
            let given = Instant::now();
            match self.pacer.turn(lane, arrived + PACE_PATIENCE) {
                Turn::At(turn) if turn > Instant::now() => sleep_until(turn.into()).await,
                Turn::At(_) => {}
                Turn::Later(after) => {
                    let why = "waiting for its turn, as the cloud throttles requests";
                    return Err(self.put_off(lane, why, after));
                }
            }
            let Ok(slot) =
                timeout_at((arrived + SLOT_PATIENCE).into(), self.slot(lane, &mut ready)).await
            else {
                let why = "waiting for the driver, whose earlier calls have not ended";
                return Err(self.put_off(lane, why, BUSY_RETRY.mul_f64(1.0 + fastrand::f64())));
            };
            // The cloud may have begun to throttle while this call waited.
            if self.pacer.honours(lane, given) {
                ready.serving.mark_used();
                return Ok(Admitted { _slot: slot?, loaded: ready.loaded, begun: Instant::now() });
            }
        }
    }

    /// A waiting call moves to the new driver when there is a swap.
    async fn slot(&self, lane: &Lane, ready: &mut Ready) -> Result<OwnedSemaphorePermit, Error> {
        loop {
            let slots = match lane.operation {
                Operation::Create | Operation::Initialize | Operation::Delete => {
                    ready.serving.writing_slots.clone()
                }
                _ => ready.serving.reading_slots.clone(),
            };
            tokio::select! {
                biased;
                Ok(()) = ready.state.changed() => {}
                Ok(slot) = slots.acquire_owned() => return Ok(slot),
            }
            *ready = self.ready(&lane.provider).await?;
        }
    }

    fn put_off(&self, lane: &Lane, why: &str, after: Duration) -> Error {
        self.metrics.throttled(&lane.provider, lane.operation, "host");
        Error {
            throttled: true,
            nothing_done: true,
            retry_after: Some(after),
            ..Error::new(Code::Unavailable, why)
        }
    }
}

async fn decided(mut state: watch::Receiver<State>) -> Result<Ready, String> {
    loop {
        let now = state.borrow_and_update().clone();
        match now {
            State::Unavailable(why) => return Err(why),
            State::Serving(serving) => {
                let loaded = serving.loaded().await;
                if !state.has_changed().unwrap_or(false) {
                    return Ok(Ready { loaded: loaded?, serving, state });
                }
            }
            State::Deciding => state.changed().await.map_err(|_| "the host is stopping")?,
        }
    }
}

pub fn no_driver(provider: &str) -> String {
    format!(
        "no driver is built in, and no ConfigMap has the label {}={provider}",
        crate::drivers::install::LABEL
    )
}

fn unavailable(provider: &str, cause: &str, code: Code) -> Error {
    Error { nothing_done: true, ..Error::new(code, format!("provider {provider:?}: {cause}")) }
}
