//! A cluster on loopback, for `rootstock dev` and the tests: a real control plane, a fake cloud and
//! simulated kubelets.

pub mod api;
pub mod assets;
pub mod cloud;
mod kind;
mod kubelets;
pub mod manifests;
mod pki;
mod plane;
pub mod process;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use api::Api;
pub use cloud::FakeCloud;
pub use kind::Kind;
pub use kubelets::{Boot, KubeletSettings, Kubelets};
pub use pki::ServerIdentity;
pub use plane::{ControlPlane, Crds, PlaneOptions};

/// Starts a client with this project's TLS provider.
pub fn http_client() -> reqwest::ClientBuilder {
    // An error means that there is a provider already.
    #[allow(deprecated, reason = "the alternative, aws-lc, is a large C library")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}

/// Goes on after another thread's panic, so that a failed test does not fail its neighbours.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
