//! How the drivers are set up.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use rootstock_sandbox::{HostPattern, Pod};

/// Where Gardener mounts workload identity tokens.
const DEFAULT_READ_DIR: &str = "/var/run/secrets/gardener.cloud/workload-identity";

/// A driver that serves while no ConfigMap replaces it. It is granted the hosts that it asks for.
#[derive(Clone, Copy, derive_more::Debug)]
#[debug("{provider} ({} bytes)", component.len())]
pub struct BuiltIn {
    pub provider: &'static str,
    /// Raw or gzipped.
    pub component: &'static [u8],
}

/// Fields may be added, so start from [`DriverOptions::default`].
#[derive(Clone, Debug)]
pub struct DriverOptions {
    pub built_ins: Vec<BuiltIn>,
    /// Of the driver ConfigMaps and kept revisions. None is the controller's namespace.
    pub namespace: Option<String>,
    /// Folders below which a class's Secret may name token files.
    pub read_dirs: Vec<PathBuf>,
    /// For copies of components that are too large for a Secret.
    pub cache_dir: Option<PathBuf>,
    /// A PEM file. With it, only built-in drivers and components that it has signed are loaded.
    pub public_key: Option<PathBuf>,
    /// The most bytes that a ConfigMap may give one call.
    pub max_memory: usize,
    /// The most time that a ConfigMap may give one call.
    pub max_timeout: Duration,
    /// With a public key: what `allowHosts` may grant beyond the built-in driver's hosts.
    pub permitted_hosts: Vec<HostPattern>,
    /// With a public key: what `env` may set, each as `NAME` or `NAME=VALUE`.
    pub permitted_env: Vec<String>,
    /// By provider, in lower case: variables that its driver gets unless `env` sets them. A URL
    /// among them is granted unless `allowHosts` is set.
    pub default_env: BTreeMap<String, BTreeMap<String, String>>,
    /// Certificates that drivers' requests trust beside the system's roots.
    pub extra_roots_pem: Vec<u8>,
    /// The identities of this pod that a class's Secret may ask for.
    pub pod: Pod,
}

impl Default for DriverOptions {
    fn default() -> Self {
        Self {
            built_ins: Vec::new(),
            namespace: None,
            read_dirs: vec![DEFAULT_READ_DIR.into()],
            cache_dir: None,
            public_key: None,
            max_memory: 256 << 20,
            max_timeout: Duration::from_secs(120),
            permitted_hosts: Vec::new(),
            permitted_env: Vec::new(),
            default_env: BTreeMap::new(),
            extra_roots_pem: Vec::new(),
            pod: Pod::default(),
        }
    }
}
