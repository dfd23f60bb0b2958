//! Removing pods and their attachments without regard to budgets and grace periods.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Meta, Node};

use super::permit::Permit;
use crate::{Action, Cause, Facts, Kind, Target, Wait};

const DEAD_NODE_AFTER: Duration = Duration::from_mins(5);

/// What ends a drain's patience.
#[derive(Clone, Copy)]
pub enum DrainLimit {
    /// By a person's label, or by a predecessor that had begun to force it.
    Ordered,
    /// Both witnesses say so, and nothing is left to protect.
    VmEnded,
    Deadline(Timestamp),
}

/// How budgets have refused one pod's eviction.
pub struct Refusals {
    pub rounds: u32,
    pub allowed_rounds: u32,
    pub round_ends: Timestamp,
    /// Its budget can never allow it, which a person must mend.
    pub budget_is_misconfigured: bool,
}

/// Leave to delete pods with this grace period in place of their own. Until the VM has ended it is
/// never 0, so that only the kubelet's word frees a pod's name and volumes.
pub struct ForcePermit(Option<u32>);

pub fn force_drain(facts: Facts, node: &Node, limit: DrainLimit) -> Result<ForcePermit, Wait> {
    let deadline = match limit {
        DrainLimit::VmEnded => return Ok(ForcePermit(Some(0))),
        DrainLimit::Ordered => return Ok(ForcePermit(Some(1))),
        DrainLimit::Deadline(deadline) => deadline,
    };
    let unsound_since = |(kind, sound): (&str, &str)| {
        node.condition(kind).filter(|condition| condition.status != sound)?.last_transition_time
    };
    let dead_since =
        [("Ready", "True"), ("ReadonlyFilesystem", "False")].into_iter().filter_map(unsound_since);
    // A stale cache may hide that the Node has recovered.
    let dead_since = dead_since.min().filter(|_| !facts.cache.is_stale());
    let dead_at = dead_since.and_then(|since| since.checked_add(DEAD_NODE_AFTER).ok());
    let forced_from = dead_at.map_or(deadline, |dead| dead.min(deadline));
    if facts.now < forced_from {
        return Err(Cause::Deadline.until(forced_from));
    }
    Ok(ForcePermit(Some(1)))
}

pub fn force_pod(facts: Facts, refusals: &Refusals) -> Result<ForcePermit, Wait> {
    let is_spent = refusals.rounds >= refusals.allowed_rounds && facts.now >= refusals.round_ends;
    if !is_spent || refusals.budget_is_misconfigured {
        return Err(Cause::Deadline.into());
    }
    Ok(ForcePermit(None))
}

impl ForcePermit {
    pub fn pod(&self, pod: &Meta) -> Permit {
        Permit(Action::Delete {
            target: Target::of(Kind::Pod, pod),
            version: None,
            grace_seconds: self.0,
        })
    }

    pub fn attachment(&self, attachment: &Meta) -> Permit {
        Permit::delete(Kind::Attachment, attachment)
    }
}
