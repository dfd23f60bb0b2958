//! A real API server, a fake cloud and the real binary, for one test at a time.
//!
//! ```no_run
//! use rootstock_tests::harness::*;
//!
//! # async fn example() {
//! let world = World::new().await;
//! world.fake_class("small", json!({"faults": {"lagSeconds": 2}})).await;
//! world.deployment("pool", "small", 2).await;
//! let mut host = world.host().flag("machine-health-timeout", "1h").start().await;
//! let first = world.until_running(2).await.remove(0);
//!
//! host.restart().await;
//! world.cloud.terminate(name(&first));
//! world.until_gone(Kind::Machine, name(&first)).await;
//! until("it is replaced", async || world.cloud.live_vms().len() == 2).await;
//! holds("no more are made", secs(3), async || world.cloud.vms().len() == 3).await;
//! # }
//! ```
//!
//! | For | See |
//! |---|---|
//! | control planes, users, kubeconfigs | `world.rs` |
//! | objects, and waiting for them | `objects.rs`, [`manifests`] |
//! | flags, signals, log, metrics | [`HostBuilder`], [`Host`] |
//! | a troubled cloud or kubelet | [`FakeCloud`], [`Kubelets`] |
//! | a troubled API server | [`ApiProxy`], [`ControlPlane`] |
//! | other programs | [`World::rootstock`], [`World::tool`], [`Process`] |
//!
//! The cloud, kubelets and proxies run on threads of their own, so a test may block.

mod cli;
mod files;
mod gateway;
mod host;
mod objects;
mod proxy;
mod wait;
mod world;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use cli::{Output, run};
pub use files::*;
pub use gateway::Gateway;
pub use host::{Host, HostBuilder, http_get};
pub use objects::{items, phase, text};
pub use proxy::{ApiProxy, ApiRequest, Interference, RuleId};
pub use rootstock_devcluster::api::{Method, Refusal, name};
pub use rootstock_devcluster::cloud::{ChangeKind, Operation};
pub use rootstock_devcluster::process::{Process, Scratch, Signal, free_port};
pub use rootstock_devcluster::{
    Api, Boot, ControlPlane, Crds, FakeCloud, Kind, Kubelets, PlaneOptions, ServerIdentity,
    http_client, manifests,
};
pub use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};
pub use wait::{Outcome, PATIENCE, holds, until, until_within};
pub use world::World;

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Runs `task` on a runtime that no test can block or end, as is all that it spawns.
pub async fn in_background<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("a runtime")
    });
    RUNTIME.spawn(task).await.expect("the task does not panic")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
