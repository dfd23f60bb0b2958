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
//! | a troubled cloud or kubelet | [`Fault`], [`FakeCloud`], [`Kubelets`] |
//! | a troubled API server | [`ApiProxy`], [`ControlPlane`] |
//! | other programs | [`World::rootstock`], [`World::tool`], [`Process`] |
//!
//! The cloud, kubelets and proxies run on threads of their own, so a test may block.

mod background;
mod cli;
mod fake_cloud;
mod files;
mod gateway;
mod guide;
mod host;
mod host_builder;
pub mod manifests;
mod objects;
mod proxy;
mod wait;
mod world;

pub use background::in_background;
pub use cli::{Output, run};
pub use fake_cloud::FakeCloud;
pub use files::*;
pub use gateway::Gateway;
pub use host::{Host, http_get};
pub use host_builder::HostBuilder;
pub use objects::{items, phase, text};
pub use proxy::{ApiProxy, ApiRequest, Interference, RuleId};
pub use rootstock_devcluster::api::{Method, Refusal, name};
pub use rootstock_devcluster::cloud::refusal as fake_refusal;
pub use rootstock_devcluster::process::{Process, Scratch, Signal, free_port};
pub use rootstock_devcluster::simulator::{Fault, Operation};
pub use rootstock_devcluster::{
    Api, Boot, ControlPlane, Kind, Kubelets, PlaneOptions, ServerIdentity, http_client,
};
pub use serde_json::{Value, json};
pub use wait::{Outcome, PATIENCE, holds, secs, until, until_within};
pub use world::World;
