//! Whether this process may act right now.

use std::sync::Arc;
use std::time::Duration;

pub(crate) use rootstock_sandbox::FenceCheck;
use tokio::sync::watch;
use tokio::time::Instant;

/// Open until a deadline that each renewal of the leases moves on. Once closed, it stays so.
#[derive(Clone)]
pub(crate) struct Fence(Arc<watch::Sender<State>>);

#[derive(Clone, Copy)]
enum State {
    Open,
    OpenUntil(Instant),
    Closed,
}

impl State {
    fn is_open(self) -> bool {
        match self {
            Self::Open => true,
            Self::OpenUntil(deadline) => Instant::now() < deadline,
            Self::Closed => false,
        }
    }
}

impl Fence {
    pub fn without_deadline() -> Self {
        Self(Arc::new(watch::Sender::new(State::Open)))
    }

    pub fn until(deadline: Instant) -> Self {
        Self(Arc::new(watch::Sender::new(State::OpenUntil(deadline))))
    }

    pub fn check(&self) -> FenceCheck {
        let fence = self.clone();
        Arc::new(move || fence.is_open())
    }

    /// Reads the clock, so it is right even if the process has just woken from a pause.
    pub fn is_open(&self) -> bool {
        self.0.borrow().is_open()
    }

    /// Keeps it open for `time` from `start`.
    pub fn extend(&self, start: Instant, time: Duration) {
        self.0.send_modify(|state| {
            *state = if state.is_open() { State::OpenUntil(start + time) } else { State::Closed };
        });
    }

    pub fn close(&self) {
        self.0.send_replace(State::Closed);
    }

    /// Ends when the fence is no longer open.
    pub async fn closed(&self) {
        let mut states = self.0.subscribe();
        loop {
            let state = *states.borrow_and_update();
            match state {
                _ if !state.is_open() => return,
                State::OpenUntil(deadline) => {
                    let _ = tokio::time::timeout_at(deadline, states.changed()).await;
                }
                _ => drop(states.changed().await),
            }
        }
    }
}
