//! The async runtime, set for the least CPU.

use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

/// A host with a few requests in flight has fewer tasks, and never pauses.
const QUIET_TASKS: usize = 60;
const PAUSE_PER_TASK: Duration = Duration::from_micros(300);
const LONGEST_PAUSE: Duration = Duration::from_millis(40);

/// One worker keeps up with any API server, and a second spends its time on being woken.
pub fn build() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(1).enable_all().on_thread_park(gather).build()
}

/// Lets replies gather while the worker has nothing to do. One that wakes for each finds the
/// processor's caches cold each time, which costs a quarter more CPU.
fn gather() {
    let pause = pause(Handle::current().metrics().num_alive_tasks());
    if !pause.is_zero() {
        std::thread::sleep(pause);
    }
}

fn pause(tasks: usize) -> Duration {
    let busy = u32::try_from(tasks.saturating_sub(QUIET_TASKS)).unwrap_or(u32::MAX);
    (PAUSE_PER_TASK * busy).min(LONGEST_PAUSE)
}
