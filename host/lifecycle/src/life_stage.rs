//! Which stage of its life a Machine is in, as its stored state shows.

use rootstock_api::{Machine, OperationType, Phase};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LifeStage {
    /// Until it first runs. One that failed on the way may still get there.
    Creating,
    Serving,
    Deleting,
}

impl LifeStage {
    pub fn of(machine: &Machine) -> Self {
        match machine.phase() {
            _ if machine.metadata.is_deleting() => Self::Deleting,
            Phase::Unset | Phase::CrashLoopBackOff | Phase::Pending => Self::Creating,
            Phase::Failed if machine.status.last_operation.kind == OperationType::Create => {
                Self::Creating
            }
            _ => Self::Serving,
        }
    }
}
