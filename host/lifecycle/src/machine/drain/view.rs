//! All that one step of a drain reads.

use std::time::Duration;

use rootstock_api::Node;

use crate::gate::DrainLimit;
use crate::machine::ClassState;
use crate::{DrainStep, Facts, Purpose};

pub struct DrainView<'a> {
    pub facts: Facts<'a>,
    pub node: &'a Node,
    pub class: Option<&'a ClassState>,
    pub limit: DrainLimit,
    /// False if the caller keeps pods off the Node with a taint.
    pub cordon: bool,
    /// The VM is deleted afterwards, so a forced drain also releases its volumes and cannot fail.
    pub for_deletion: bool,
    pub timeout: Duration,
    pub evict_retries: u32,
}

impl DrainView<'_> {
    pub fn purpose(&self, step: DrainStep) -> Purpose {
        Purpose::Drain { node: self.node.metadata.name.clone(), step }
    }
}
