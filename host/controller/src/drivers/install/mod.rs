//! What the host and `rootstock driver` both need to put a driver into service.

mod cluster;
mod copies;
mod credentials;
mod grants;
mod loader;
mod preflight;
mod records;
mod refusal;
mod registry;
mod settings;
mod signature;
mod source;
mod spec;

pub use cluster::{Cluster, is_forbidden, plain};
pub use credentials::Credentials;
pub use loader::{Loaded, Loader, Loaders};
pub use preflight::check_classes;
pub use records::{Identity, KEPT_REVISIONS, Kept, Records, Revision, Status};
pub use refusal::Refusal;
pub use registry::{Registry, parse_reference};
pub use settings::{Settings, parse_memory, parse_timeout};
pub use spec::{
    LABEL, MAX_OBJECT_BYTES, Spec, by_provider, data_size, fingerprint, pack, settings_of,
};
