//! Waiting for a condition, and watching that one lasts.

use std::time::{Duration, Instant};

/// Long enough for a busy machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(150);

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// What a probe answers: a `bool`, an `Option`, or a `Result` whose error says what it saw.
pub trait Outcome {
    type Value;
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).into_result()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: std::fmt::Display> Outcome for Result<T, E> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| format!("; last seen: {error:#}"))
    }
}

/// Asks until the probe succeeds, and gives what it found.
pub async fn until<O: Outcome>(what: &str, probe: impl AsyncFnMut() -> O) -> O::Value {
    until_within(PATIENCE, what, probe).await
}

pub async fn until_within<O: Outcome>(
    patience: Duration,
    what: &str,
    mut probe: impl AsyncFnMut() -> O,
) -> O::Value {
    let deadline = Instant::now() + patience;
    loop {
        match probe().await.into_result() {
            Ok(value) => return value,
            Err(seen) => {
                assert!(Instant::now() < deadline, "waited {patience:?} until {what}{seen}")
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Fails unless the probe succeeds all through `period`.
pub async fn holds<O: Outcome>(what: &str, period: Duration, mut probe: impl AsyncFnMut() -> O) {
    let start = Instant::now();
    loop {
        let is_last = start.elapsed() >= period;
        if let Err(seen) = probe().await.into_result() {
            panic!("after {:.1?} it no longer holds that {what}{seen}", start.elapsed());
        }
        if is_last {
            return;
        }
        tokio::time::sleep(POLL).await;
    }
}
