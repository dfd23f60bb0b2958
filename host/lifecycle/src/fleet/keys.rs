//! Labels, annotations and condition words that the fleet half shares with upstream and its clients.

pub use rootstock_api::keys::*;

/// The garbage collector's finalizer for a deletion that spares the children.
pub const ORPHAN_FINALIZER: &str = "orphan";

// Labels of sets and deployments.
pub const TEMPLATE_HASH: &str = "machine-template-hash";
pub const FREEZE: &str = "freeze";
pub const SCALE_UP_DISABLED: &str = "node.machine.sapcloud.io/scale-up-disabled";

// Annotations of sets and deployments.
pub const REVISION: &str = "deployment.kubernetes.io/revision";
pub const REVISION_HISTORY: &str = "deployment.kubernetes.io/revision-history";
pub const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
pub const MAX_REPLICAS: &str = "deployment.kubernetes.io/max-replicas";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub const UNFREEZE: &str = "safety.machine.sapcloud.io/unfreeze";
pub const TRIGGER_DELETION: &str = "node.machine.sapcloud.io/trigger-deletion-by-mcm";
pub const SCALER_TIME: &str = "machine.sapcloud.io/last-deployment-replica-change-by-scaler-time";
/// Also the key of the taint on old Nodes.
pub const PREFER_NO_SCHEDULE: &str = "deployment.machine.sapcloud.io/prefer-no-schedule";

// Annotations of Machines.
pub const MARKED_FOR_DELETION: &str = "machine.sapcloud.io/marked-for-deletion-time";

// Values.
pub const TRUE: &str = "True";
pub const FALSE: &str = "False";
pub const UPDATE_SUCCESSFUL: &str = "successful";

// Condition types of both kinds.
pub const REPLICA_FAILURE: &str = "ReplicaFailure";
pub const FROZEN: &str = "Frozen";

// Condition types of Machines.
