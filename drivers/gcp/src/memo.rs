//! What one step leaves for the next.

use rootstock_guest_sdk::{Machine, Operation as Step, Result};
use serde::{Deserialize, Serialize};

use crate::{instance::Instance, ownership::Ownership};

/// Every step can also go on without it, from the VM and the history of its operations.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Memo {
    /// The name of the one to follow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The number of the Machine's VM. This alone outlasts the creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// There was something to delete.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub seen: bool,
}

impl Memo {
    pub fn of(machine: &Machine) -> Self {
        let steps = [Step::Create, Step::Delete];
        steps.into_iter().find_map(|step| machine.state_from(step)).unwrap_or_default()
    }

    /// Whether the VM of the Machine's name is the Machine's. A provider ID holds even if the tags
    /// have been edited, unless the name is known to have passed to another VM.
    pub fn claims(
        &self,
        machine: &Machine,
        ownership: &Result<Ownership>,
        instance: &Instance,
    ) -> bool {
        ownership.as_ref().is_ok_and(|ownership| ownership.includes(instance))
            || self.id.as_ref().map_or(machine.provider_id.is_some(), |id| id == instance.id())
    }
}
