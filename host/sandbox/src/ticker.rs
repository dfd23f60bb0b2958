//! The clock that makes a busy guest give way. It stands still while no call runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::{Engine, EngineWeak};

const TICK: Duration = Duration::from_millis(5);

pub(crate) struct Ticker {
    calls: Arc<AtomicUsize>,
    thread: Thread,
}

/// Keeps the clock going.
pub(crate) struct Ticking<'a>(&'a Ticker);

impl Ticker {
    /// On a thread of its own, since spinning guests may occupy every async worker.
    pub fn start(engine: &Engine) -> std::io::Result<Self> {
        let calls = Arc::new(AtomicUsize::new(0));
        let (engine, running) = (engine.weak(), Arc::downgrade(&calls));
        let tick = move || {
            while let Some(calls) = running.upgrade().map(|calls| calls.load(Ordering::SeqCst)) {
                if calls == 0 { thread::park() } else { tick_once(&engine) }
            }
        };
        let thread = thread::Builder::new().name("epoch".into()).spawn(tick)?.thread().clone();
        Ok(Self { calls, thread })
    }

    pub fn run(&self) -> Ticking<'_> {
        if self.calls.fetch_add(1, Ordering::SeqCst) == 0 {
            self.thread.unpark();
        }
        Ticking(self)
    }
}

fn tick_once(engine: &EngineWeak) {
    thread::sleep(TICK);
    if let Some(engine) = engine.upgrade() {
        engine.increment_epoch();
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        // The thread ends when it finds the counter gone, so that must go before the wake-up.
        drop(std::mem::take(&mut self.calls));
        self.thread.unpark();
    }
}
