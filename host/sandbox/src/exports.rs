//! Where a component's functions are.

use wasmtime::Result;
use wasmtime::component::InstancePre;

use crate::bindings::{machines, notices, tags};
use crate::instance::Instance;

pub(crate) struct Exports {
    pub linked: InstancePre<Instance>,
    pub machines: machines::GuestIndices,
    pub notices: Option<notices::GuestIndices>,
    pub tags: Option<tags::GuestIndices>,
}

impl Exports {
    /// An optional interface that is there must be whole.
    pub fn of(linked: InstancePre<Instance>) -> Result<Self> {
        let has = |name: &str| linked.component().get_export_index(None, name).is_some();
        let notices =
            has("rootstock:upkeep/notices@1.0.0").then(|| notices::GuestIndices::new(&linked));
        let tags = has("rootstock:upkeep/tags@1.0.0").then(|| tags::GuestIndices::new(&linked));
        Ok(Self {
            machines: machines::GuestIndices::new(&linked)?,
            notices: notices.transpose()?,
            tags: tags.transpose()?,
            linked,
        })
    }
}
