//! Labels, annotations, taints and finalizers that the host shares with upstream and its clients.

/// The longest value that a label can hold.
pub const MAX_LABEL_LENGTH: usize = 63;

// Finalizers.
/// On Machines, sets, deployments and classes.
pub const FINALIZER: &str = "machine.sapcloud.io/machine-controller-manager";
pub const SECRET_FINALIZER: &str = "machine.sapcloud.io/machine-controller";
pub const NODE_FINALIZER: &str = "node.machine.sapcloud.io/machine-controller";

// Machine labels.
pub const NODE_LABEL: &str = "node";
/// Names the Machine's deployment.
pub const POOL_LABEL: &str = "name";
pub const FORCE_DELETION: &str = "force-deletion";
pub const FORCE_DRAIN: &str = "force-drain";

// Machine annotations.
pub const PRIORITY: &str = "machinepriority.machine.sapcloud.io";
pub const EFFECTIVE_CREATION_TIMEOUT: &str = "node.machine.sapcloud.io/effective-creation-timeout";
pub const JOIN_DURATION: &str = "node.machine.sapcloud.io/machine-join-duration";
/// Also on Nodes.
pub const PRESERVE: &str = "node.machine.sapcloud.io/preserve";
pub const LAST_APPLIED_PRESERVE: &str = "node.machine.sapcloud.io/last-applied-node-preserve-value";
/// The UID of a Machine that rootstock began: every launch for it has carried rootstock's key.
pub const BEGUN: &str = "rootstock.dev/begun";
/// A hash of the `providerSpec` with which the Machine may have been launched.
pub const LAUNCH_SPEC: &str = "rootstock.dev/launch-spec";
/// When the cloud last throttled its launch. The creation timeout counts from then.
pub const THROTTLED_AT: &str = "rootstock.dev/throttled-at";

// Class annotations.
/// The most orphans that one sweep may delete when it would otherwise refuse as too many.
pub const ALLOW_ORPHAN_DELETION: &str = "rootstock.dev/allow-orphan-deletion";

// Node labels.
pub const MACHINE_NAME: &str = "node.gardener.cloud/machine-name";
pub const CANDIDATE_FOR_UPDATE: &str = "node.machine.sapcloud.io/candidate-for-update";
pub const SELECTED_FOR_UPDATE: &str = "node.machine.sapcloud.io/selected-for-update";
pub const UPDATE_RESULT: &str = "node.machine.sapcloud.io/update-result";

// Node annotations.
pub const UPDATE_FAILED_REASON: &str = "node.machine.sapcloud.io/update-failed-reason";
pub const LAST_APPLIED_TEMPLATE: &str = "node.machine.sapcloud.io/last-applied-anno-labels-taints";
pub const LAST_APPLIED_CAPACITY: &str = "node.machine.sapcloud.io/last-applied-virtual-capacity";
pub const NOT_MANAGED: &str = "node.machine.sapcloud.io/not-managed-by-mcm";
pub const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
pub const SCALE_DOWN_DISABLED_BY_US: &str =
    "cluster-autoscaler.kubernetes.io/scale-down-disabled-by-mcm";

// Values of [`PRESERVE`], beside `false`.
pub const PRESERVE_NOW: &str = "now";
pub const PRESERVE_WHEN_FAILED: &str = "when-failed";
pub const AUTO_PRESERVED: &str = "auto-preserved";

// The Node condition of an in-place update, and its reason once that has succeeded.
pub const IN_PLACE_UPDATE: &str = "InPlaceUpdate";
pub const UPDATE_SUCCEEDED: &str = "UpdateSuccessful";

// Node taints.
pub const STARTUP_TAINT: &str = "node.machine.sapcloud.io/instance-not-ready";
pub const CRITICAL_COMPONENTS_TAINT: &str = "node.gardener.cloud/critical-components-not-ready";
pub const PRESERVED_TAINT: &str = "node.machine.sapcloud.io/preserved";

// Pod annotations.
pub const MIRROR_POD: &str = "kubernetes.io/config.mirror";

// Secret keys.
pub const USER_DATA: &str = "userData";
