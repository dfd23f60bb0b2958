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
    pub is_overlay: bool,
}

impl Exports {
    /// An optional interface that is there must be whole.
    pub fn of(linked: InstancePre<Instance>) -> Result<Self> {
        let has = |name: &str| linked.component().get_export_index(None, name).is_some();
        let notices =
            has("rootstock:upkeep/notices@1.0.0").then(|| notices::GuestIndices::new(&linked));
        let tags = has("rootstock:upkeep/tags@1.0.0").then(|| tags::GuestIndices::new(&linked));
        let shape = linked.component().component_type();
        let is_below = |name: &str| name.starts_with("rootstock:driver/machines@");
        let is_overlay = shape.imports(linked.engine()).any(|(name, _)| is_below(name));
        Ok(Self {
            is_overlay,
            machines: machines::GuestIndices::new(&linked)?,
            notices: notices.transpose()?,
            tags: tags.transpose()?,
            linked,
        })
    }
}
