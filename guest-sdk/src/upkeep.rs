//! What a driver or an overlay may do besides. Name each trait in [`export!`](crate::export).

use std::time::SystemTime;

use crate::{Class, Context, Error, Machine, Progress, Result};

/// Lets the host replace a Machine before the cloud disturbs it. Exported as `notices`.
pub trait Notices {
    /// The open notices of the class's account and place, whichever VMs they concern. An error for
    /// lack of a right is `PermissionDenied`, and names the right.
    fn notices(context: &Context, class: &Class) -> Result<NoticeListing>;
}

/// Lets live VMs follow their class's tags. Exported as `tags`.
pub trait Tags {
    /// Gives the VM, and the disks and interfaces that were made with it, the class's tags, and
    /// removes the keys in `dropped`. All other keys stay, as do those by which the driver knows its
    /// VMs.
    fn set_tags(
        context: &Context,
        class: &Class,
        machine: &Machine,
        dropped: &[String],
    ) -> Result<Progress>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    pub provider_id: String,
    pub reason: String,
    pub deadline: Option<SystemTime>,
}

impl Notice {
    pub fn new(provider_id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { provider_id: provider_id.into(), reason: reason.into(), deadline: None }
    }

    /// When the VM ends for good. Shortly before, the host drains it without waiting for a
    /// successor, so a mere reboot has none.
    #[must_use]
    pub fn with_deadline(self, time: impl Into<Option<SystemTime>>) -> Self {
        Self { deadline: time.into(), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NoticeListing {
    pub notices: Vec<Notice>,
    /// One for each source that could not be read while others could.
    pub refusals: Vec<Error>,
}

impl From<Vec<Notice>> for NoticeListing {
    fn from(notices: Vec<Notice>) -> Self {
        Self { notices, refusals: Vec::new() }
    }
}
