//! What a call waits for before it runs: a driver, its turn and a free slot.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rootstock_lifecycle::driver::{Code, Error};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::pace::Turn;
use super::pacer::{Lane, Pacer};
use crate::choice::{Choice, Unserved, choose};
use crate::install::Stack;
use crate::metrics::Metrics;
use crate::route::Layer;
use crate::serving::Routes;

const DRIVER_PATIENCE: Duration = Duration::from_secs(30);
const PACE_PATIENCE: Duration = Duration::from_secs(2);
const SLOT_PATIENCE: Duration = Duration::from_secs(30);
const BUSY_RETRY: Duration = Duration::from_secs(5);

pub struct Ready {
    pub stack: Stack,
    choice: Choice,
    /// Changes at any swap after the choice.
    swaps: watch::Receiver<()>,
}

/// Holds a slot until it is dropped.
pub struct Admitted<'a> {
    pub lane: &'a Lane,
    pub stack: Stack,
    pub choice: Choice,
    pub begun: Instant,
    _slot: OwnedSemaphorePermit,
}

pub struct Admission {
    pub routes: Arc<Routes>,
    pub metrics: Arc<Metrics>,
    pub pacer: Pacer,
    pub closed: CancellationToken,
}

impl Admission {
    pub async fn ready(&self, provider: &str, class: &str) -> Result<Ready, Error> {
        let fail = |code, cause: &str| Error {
            nothing_done: true,
            ..Error::new(code, format!("provider {provider:?}: {cause}"))
        };
        let mut known = self.routes.known.subscribe();
        if timeout(DRIVER_PATIENCE, known.wait_for(|known| known.len() == Layer::ALL.len()))
            .await
            .is_err()
        {
            return Err(fail(Code::Unavailable, "the driver ConfigMaps could not be listed yet"));
        }
        match timeout(DRIVER_PATIENCE, self.decided(provider, class)).await {
            Ok(ready) => ready.map_err(|why| fail(Code::FailedPrecondition, &why)),
            Err(_) => Err(fail(Code::Unavailable, "its driver is still being loaded")),
        }
    }

    async fn decided(&self, provider: &str, class: &str) -> Result<Ready, String> {
        let mut swaps = self.routes.changes.subscribe();
        loop {
            swaps.mark_unchanged();
            match choose(provider, &self.routes.standings(Some(provider)), class) {
                Ok(choice) => {
                    let stack = choice.stack().await;
                    if !swaps.has_changed().unwrap_or(false) {
                        return Ok(Ready { stack: stack?, choice, swaps });
                    }
                }
                Err(Unserved::Refused(why)) => return Err(why),
                Err(Unserved::Deciding) => {
                    swaps.changed().await.map_err(|_| "the host is stopping")?
                }
            }
        }
    }

    pub async fn admit<'a>(&self, lane: &'a Lane, class: &str) -> Result<Admitted<'a>, Error> {
        let admitted = self.closed.run_until_cancelled(self.await_turn(lane, class)).await;
        admitted.unwrap_or_else(|| Err(self.put_off(lane, "the host is stopping", BUSY_RETRY)))
    }

    async fn await_turn<'a>(&self, lane: &'a Lane, class: &str) -> Result<Admitted<'a>, Error> {
        let mut ready = self.ready(&lane.provider, class).await?;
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
                timeout_at((arrived + SLOT_PATIENCE).into(), self.slot(lane, class, &mut ready))
                    .await
            else {
                let why = "waiting for the driver, whose earlier calls have not ended";
                return Err(self.put_off(lane, why, BUSY_RETRY.mul_f64(1.0 + fastrand::f64())));
            };
            // The cloud may have begun to throttle while this call waited.
            if self.pacer.honours(lane, given) {
                let Ready { stack, choice, .. } = ready;
                choice.servings().for_each(|serving| serving.mark_used());
                self.routes.called.lock().insert(lane.provider.clone());
                return Ok(Admitted { lane, stack, choice, begun: Instant::now(), _slot: slot? });
            }
        }
    }

    /// A waiting call moves to the new driver when there is a swap.
    async fn slot(
        &self,
        lane: &Lane,
        class: &str,
        ready: &mut Ready,
    ) -> Result<OwnedSemaphorePermit, Error> {
        loop {
            // An overlay's own, so that its hanging calls use up none of its driver's.
            let top = &ready.choice.layers[ready.choice.layers.len() - 1].1;
            tokio::select! {
                biased;
                Ok(()) = ready.swaps.changed() => {}
                Ok(slot) = top.slots.take(lane.operation, class) => return Ok(slot),
            }
            *ready = self.ready(&lane.provider, class).await?;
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
