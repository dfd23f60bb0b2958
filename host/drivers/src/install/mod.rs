//! From a ConfigMap, a registry or a kept revision to a loaded and checked driver.

mod cluster;
mod copies;
mod credentials;
mod grants;
mod loader;
mod preflight;
mod records;
mod refusal;
mod registry;
mod registry_client;
mod settings;
mod signature;
mod source;
mod spec;
mod stack;

pub use cluster::{ControlCluster, is_forbidden, plain};
pub use credentials::Credentials;
pub use loader::{Loaded, Loader, Loaders, check_fit};
pub use preflight::check_class;
pub use records::{Counts, Identity, KEPT_REVISIONS, KeptRevision, Records, Revision, Verdict};
pub use refusal::Refusal;
pub use registry::{Repository, parse_reference, repository_of};
pub use settings::{DriverSettings, parse_memory, parse_timeout};
pub use spec::{
    DriverSpec, MAX_OBJECT_BYTES, by_route, data_size, fingerprint, last_writer, pack, route_of,
    seniority, settings_of,
};
pub use stack::Stack;
