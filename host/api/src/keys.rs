//! Labels, annotations, taints and finalizers that the host shares with upstream and its clients.

/// The longest value that a label can hold.
pub const MAX_LABEL_LENGTH: usize = 63;

// Finalizers.
/// On Machines, sets, deployments and classes.
pub const FINALIZER: &str = "machine.sapcloud.io/machine-controller-manager";
pub const SECRET_FINALIZER: &str = "machine.sapcloud.io/machine-controller";
pub const NODE_FINALIZER: &str = "node.machine.sapcloud.io/machine-controller";
/// The garbage collector's, for a deletion that spares the children.
pub const ORPHAN_FINALIZER: &str = "orphan";

// Machine labels.
pub const NODE_LABEL: &str = "node";
/// Names the Machine's deployment.
pub const POOL_LABEL: &str = "name";
pub const FORCE_DELETION: &str = "force-deletion";
pub const FORCE_DRAIN: &str = "force-drain";

// Machine annotations.
pub const PRIORITY: &str = "machinepriority.machine.sapcloud.io";
pub const MARKED_FOR_DELETION: &str = "machine.sapcloud.io/marked-for-deletion-time";
pub const EFFECTIVE_CREATION_TIMEOUT: &str = "node.machine.sapcloud.io/effective-creation-timeout";
/// Not stored. Drivers see it on a Machine whose Node has joined.
pub const JOIN_DURATION: &str = "node.machine.sapcloud.io/machine-join-duration";
/// Also on Nodes.
pub const PRESERVE: &str = "node.machine.sapcloud.io/preserve";
pub const LAST_APPLIED_PRESERVE: &str = "node.machine.sapcloud.io/last-applied-node-preserve-value";
/// The UID of a Machine that rootstock began: every launch for it has carried rootstock's key.
pub const BEGUN: &str = "rootstock.dev/begun";
/// A hash of the `providerSpec` with which the Machine may have been launched.
pub const LAUNCH_SPEC: &str = "rootstock.dev/launch-spec";
/// The version and digest of the driver, and of its overlay, that gave the Machine its provider ID.
pub const LAUNCHED_BY: &str = "rootstock.dev/launched-by";
/// Where its creation timeout starts, if the cloud or the host held its launch back.
pub const THROTTLED_AT: &str = "rootstock.dev/throttled-at";
/// How many rounds of Machines had failed to join when its set made it.
pub const REPLACEMENT_ROUND: &str = "rootstock.dev/replacement-round";
/// When a rollout took a preserved Machine out of service. No set counts it any more.
pub const SET_ASIDE: &str = "rootstock.dev/set-aside";

/// For each top-level field of the `providerSpec` that it was launched with, hashes of the values.
pub const LAUNCH_FIELDS: &str = "rootstock.dev/launch-fields";
/// The class's tags that its VM has been given, each with a hash of its value.
pub const TAGS: &str = "rootstock.dev/tags";
/// The fields of its class from which its VM differs.
pub const DRIFT: &str = "rootstock.dev/drift";
/// The class that it was made with, once it has moved to a fallback class.
pub const FIRST_CLASS: &str = "rootstock.dev/first-class";
/// Why its successor has been ordered. Its set no longer counts it.
pub const OUTGOING: &str = "rootstock.dev/outgoing";
/// When it became `Unknown`, if its health timeout has since passed in a wide outage.
pub const CUT_OFF: &str = "rootstock.dev/cut-off";
/// `FROM/TO`: the time that holds have added to its deadlines. `TO` is empty during one.
pub const STANDSTILL: &str = "rootstock.dev/standstill";
/// When its pre-drain hooks ended, or `pending`.
pub const DRAIN_FROM: &str = "rootstock.dev/drain-from";
/// When its pre-terminate hooks began.
pub const DRAINED_AT: &str = "rootstock.dev/drained-at";
/// Why it is being deleted, if that is unusual.
pub const END_REASON: &str = "rootstock.dev/end-reason";

// Annotations by which operators steer a running fleet.
pub const REPLACE: &str = "rootstock.dev/replace";
/// When the VM of a Machine that is to be replaced will end in any case.
pub const REPLACE_BY: &str = "rootstock.dev/replace-by";
pub const HOLD: &str = "rootstock.dev/hold";
pub const WINDOW: &str = "rootstock.dev/window";
pub const MAX_AGE: &str = "rootstock.dev/max-age";
pub const ON_DRIFT: &str = "rootstock.dev/on-drift";
pub const FALLBACK_CLASSES: &str = "rootstock.dev/fallback-classes";
pub const PRE_DRAIN_HOOK: &str = "pre-drain.hook.rootstock.dev/";
pub const PRE_TERMINATE_HOOK: &str = "pre-terminate.hook.rootstock.dev/";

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

// Values.
pub const TRUE: &str = "True";
pub const FALSE: &str = "False";
pub const UPDATE_SUCCESSFUL: &str = "successful";

// Condition types of sets and deployments.
pub const REPLICA_FAILURE: &str = "ReplicaFailure";
pub const FROZEN: &str = "Frozen";
pub const HELD: &str = "Held";
pub const REPLACING: &str = "Replacing";
pub const DRIFTED: &str = "Drifted";
pub const WIDE_OUTAGE: &str = "WideOutage";
/// The reason of `Progressing` while a hold or a window stops a rollout.
pub const ROLLOUT_WAITING: &str = "RolloutWaiting";

// Class annotations.
/// The UID of a class that Machines of this cluster have used. Only such a class is swept.
pub const USED: &str = "rootstock.dev/used";
/// The most orphans that one sweep may delete when it would otherwise refuse as too many.
pub const ALLOW_ORPHAN_DELETION: &str = "rootstock.dev/allow-orphan-deletion";
/// What the last sweep through this class found, as JSON.
pub const ORPHANS: &str = "rootstock.dev/orphans";

// Node labels.
pub const EXCLUDE_FROM_LOAD_BALANCERS: &str =
    "node.kubernetes.io/exclude-from-external-load-balancers";
/// The value by which rootstock knows that label for its own.
pub const EXCLUDED_BY_US: &str = "rootstock";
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

// The Node condition of an in-place update, and those of its reasons that others read.
pub const IN_PLACE_UPDATE: &str = "InPlaceUpdate";
pub const UPDATE_CANDIDATE: &str = "CandidateForUpdate";
pub const UPDATE_SELECTED: &str = "SelectedForUpdate";
pub const UPDATE_SUCCEEDED: &str = "UpdateSuccessful";

// The Node condition of a deletion, and its reason if the Machine had not failed.
pub const TERMINATING: &str = "Terminating";
pub const SCALED_DOWN: &str = "ScaleDown";

// Node taints.
pub const STARTUP_TAINT: &str = "node.machine.sapcloud.io/instance-not-ready";
pub const CRITICAL_COMPONENTS_TAINT: &str = "node.gardener.cloud/critical-components-not-ready";
pub const PRESERVED_TAINT: &str = "node.machine.sapcloud.io/preserved";

// Pod annotations.
pub const MIRROR_POD: &str = "kubernetes.io/config.mirror";

// Secret keys.
pub const USER_DATA: &str = "userData";
