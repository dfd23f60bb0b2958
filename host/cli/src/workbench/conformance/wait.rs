//! Patience for one thing: pauses, retries and a deadline.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rootstock_drivers::interface::Failure;
use tokio_util::sync::CancellationToken;

const PAUSE: Duration = Duration::from_secs(1);
/// For an error that may pass but names no wait, such as a host that cannot be reached.
const BLIND_RETRIES: u32 = 4;

pub struct Wait<'a> {
    what: &'a str,
    stop: &'a CancellationToken,
    since: Instant,
    limit: Duration,
    failures: u32,
}

impl<'a> Wait<'a> {
    pub fn new(what: &'a str, limit: Duration, stop: &'a CancellationToken) -> Self {
        Self { what, stop, since: Instant::now(), limit, failures: 0 }
    }

    pub async fn sleep(&mut self, time: Duration) -> Result<()> {
        let left = self.limit.saturating_sub(self.since.elapsed());
        ensure!(!left.is_zero(), "waited {:?} in vain for {}", self.limit, self.what);
        let sleep = tokio::time::sleep(time.min(left).max(Duration::from_millis(50)));
        self.stop.run_until_cancelled(sleep).await.context("interrupted")
    }

    /// Looks less often the longer it has been, to spare the cloud.
    pub async fn back_off(&mut self) -> Result<()> {
        self.sleep((self.since.elapsed() / 2).clamp(PAUSE / 2, PAUSE * 15)).await
    }

    /// `None`, after a pause, for an error that is worth another try.
    pub async fn answer<T>(&mut self, outcome: Result<T, Failure>) -> Result<Option<T>> {
        let error = match outcome {
            Ok(answer) => {
                self.failures = 0;
                return Ok(Some(answer));
            }
            Err(Failure::Driver(error)) => error,
            Err(failure) => bail!(failure),
        };
        let words = format!("{}: {}", error.code, error.message);
        self.failures += u32::from(!error.throttled && error.retry_after.is_none());
        if !(error.throttled || error.code.is_transient()) || self.failures > BLIND_RETRIES {
            bail!(words);
        }
        self.sleep(error.retry_after.unwrap_or(PAUSE)).await.context(words)?;
        Ok(None)
    }
}
