//! The flags of `rootstock run` that concern drivers, and values that several commands take.

use std::path::PathBuf;
use std::time::Duration;

use rootstock_drivers::DriverOptions;
use rootstock_drivers::install::{parse_memory, parse_timeout};
use rootstock_sandbox::{HostPattern, Pod, PodIdentity};

use crate::components::{BUILT_INS, inherited_env, inherited_roots};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Drivers")]
pub struct DriverFlags {
    /// Namespace of the driver ConfigMaps [default: --namespace]
    #[arg(long, value_name = "NAME")]
    driver_namespace: Option<String>,
    /// Folder below which a class's Secret may name token files; may be repeated
    #[arg(long, value_name = "DIR", default_values_os_t = DriverOptions::default().read_dirs)]
    driver_read_dir: Vec<PathBuf>,
    /// An identity of this pod that a class's Secret may ask for: irsa, eks-pod-identity,
    /// instance-profile, azure-workload-identity, azure-managed-identity or google-metadata-server
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    driver_pod_identity: Vec<PodIdentity>,
    /// Folder for copies of components that are too large for a Secret
    #[arg(long, value_name = "DIR")]
    driver_cache_dir: Option<PathBuf>,
    /// Load only components that this cosign key has signed
    #[arg(long, value_name = "FILE")]
    driver_public_key: Option<PathBuf>,
    /// With a public key: an origin that allowHosts may grant; may be repeated
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', requires = "driver_public_key")]
    driver_permit_host: Vec<HostPattern>,
    /// With a public key: a variable that env may set; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]", requires = "driver_public_key")]
    driver_permit_env: Vec<String>,
    /// The most memory that a ConfigMap may give one call
    #[arg(long, value_name = "SIZE", default_value = "256Mi", value_parser = parse_memory)]
    driver_max_memory: usize,
    /// The most time that a ConfigMap may give one call
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_timeout)]
    driver_max_timeout: Duration,
}

impl DriverFlags {
    pub fn into_options(self) -> anyhow::Result<DriverOptions> {
        Ok(DriverOptions {
            built_ins: BUILT_INS.into(),
            namespace: self.driver_namespace.filter(|name| !name.is_empty()),
            read_dirs: self.driver_read_dir,
            cache_dir: self.driver_cache_dir,
            public_key: self.driver_public_key,
            max_memory: self.driver_max_memory,
            max_timeout: self.driver_max_timeout,
            permitted_hosts: self.driver_permit_host,
            permitted_env: self.driver_permit_env,
            default_env: inherited_env(),
            extra_roots_pem: inherited_roots()?,
            pod: Pod::allowing(self.driver_pod_identity),
        })
    }
}

pub fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
