//! The clock that makes a busy guest give way. It stands still while no call runs.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(10);

pub(crate) struct Ticker {
    /// Each running call holds a clone.
    calls: Arc<()>,
    thread: Thread,
}

impl Ticker {
    /// On a thread of its own, since spinning guests may occupy every async worker.
    pub fn start(engine: &Engine) -> std::io::Result<Self> {
        let calls = Arc::new(());
        let (engine, holders) = (engine.weak(), Arc::downgrade(&calls));
        let tick = move || {
            loop {
                match holders.strong_count() {
                    0 => return,
                    1 => thread::park(),
                    _ => {
                        thread::sleep(TICK);
                        engine.upgrade().inspect(Engine::increment_epoch);
                    }
                }
            }
        };
        let thread = thread::Builder::new().name("epoch".into()).spawn(tick)?.thread().clone();
        Ok(Self { calls, thread })
    }

    /// Keeps the clock going until the result is dropped.
    pub fn run(&self) -> Arc<()> {
        let call = self.calls.clone();
        self.thread.unpark();
        call
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        // The thread ends when it finds no holder left, so `calls` must go before the wake-up.
        drop(std::mem::take(&mut self.calls));
        self.thread.unpark();
    }
}
