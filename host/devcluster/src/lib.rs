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
pub mod simulator;

pub use api::{Api, http_client};
pub use cloud::FakeCloud;
pub use kind::Kind;
pub use kubelets::{Boot, KubeletSettings, Kubelets};
pub use pki::ServerIdentity;
pub use plane::{ControlPlane, PlaneOptions};
