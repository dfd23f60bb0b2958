//! All that one step of a drain reads.

use rootstock_api::Node;

use crate::gate::DrainLimit;
use crate::machine::ClassState;
use crate::{DrainStep, Facts, Purpose};

/// Why a Node is drained.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Goal {
    /// The VM is deleted afterwards, so a forced drain also releases its volumes and cannot fail.
    #[default]
    Deletion,
    Update,
    /// A taint keeps pods off the Node.
    Preservation,
    /// Of the pods that came before the start-up taint, and do not tolerate it.
    Initialization,
}

pub struct DrainView<'a> {
    pub facts: Facts<'a>,
    pub node: &'a Node,
    pub class: Option<&'a ClassState>,
    pub limit: DrainLimit,
    pub goal: Goal,
    pub evict_retries: u32,
}

impl DrainView<'_> {
    pub fn purpose(&self, step: DrainStep) -> Purpose {
        Purpose::Drain { node: self.node.metadata.name.clone(), step }
    }
}
