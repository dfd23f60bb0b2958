//! Runs driver components within their grants and limits.
//!
//! A [`Sandbox`] lives as long as the process, a [`Driver`] as long as one component is in use, and
//! a [`Call`] for one fresh instance.
//!
//! ```no_run
//! # use rootstock_sandbox::{Grants, Sandbox, read_component, types::Class};
//! # async fn example(class: Class) -> anyhow::Result<()> {
//! let driver = Sandbox::new()?.load(read_component("driver.wasm".as_ref())?).await?;
//! let grants = Grants { hosts: driver.wanted_hosts(), ..Grants::default() };
//! let vms = driver.call(&grants).list_machines(&class).await?;
//! # Ok(()) }
//! ```

mod access;
mod bindings;
mod cache;
mod call;
mod component;
mod config;
mod cost;
mod driver;
mod egress;
mod engine;
mod error;
mod exports;
mod grants;
mod heap;
mod instance;
mod log;
mod network;
mod overlay;
mod pod;
mod precompiled;
mod redact;
mod run;
mod runtime;
mod spares;
mod ticker;
mod token_file;

pub use bindings::notices::{Listing as NoticeListing, Notice};
pub use bindings::types;
pub use call::Call;
pub use component::{MAX_COMPONENT_BYTES, digest, read_component, unpack};
pub use driver::Driver;
pub use egress::{Exchange, FenceCheck, Next, NoReply, Observer, RateLimitObserver, Tap, Tapped};
pub use engine::Sandbox;
pub use error::{CallError, Fault, FaultKind};
pub use grants::{Grants, HostPattern, Limits, PatternError};
pub use heap::{limit_kept_memory, release_freed_memory};
pub use network::{Clients, Network, install_tls_provider, is_forbidden_address};
pub use pod::{Pod, PodIdentity};
pub use precompiled::{PageAligned, Precompiled, use_precompiled};
pub use redact::without_secrets;
