//! The flags that decisions depend on, with upstream's defaults.

use std::time::Duration;

/// Later versions add fields, so start from [`Settings::default`].
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The control namespace.
    pub namespace: String,
    /// Whether to run MachineDeployments and MachineSets.
    pub fleet_half: bool,
    /// Whether to run Machines, classes, Secrets, Nodes and the orphan sweep.
    pub machine_half: bool,
    pub has_target_cluster: bool,
    /// The target cluster's Node that this process runs on, if it does, and the name of its pod.
    pub own_node: Option<String>,
    pub own_pod: Option<String>,

    pub safety_up: i32,
    pub safety_down: i32,
    pub overshooting_period: Duration,
    pub shield_nodes_during_rollout: bool,

    pub creation_timeout: Duration,
    pub health_timeout: Duration,
    pub drain_timeout: Duration,
    pub in_place_update_timeout: Duration,
    pub preserve_timeout: Duration,
    pub max_evict_retries: u32,
    pub pv_detach_timeout: Duration,
    pub pv_reattach_timeout: Duration,
    pub orphan_sweep_period: Duration,
    pub api_check_period: Duration,
    pub api_check_timeout: Duration,
    /// Separated by commas.
    pub node_conditions: String,
    pub bootstrap_token_groups: String,
    /// The longest wait between two probes of a class that has no capacity.
    pub resource_exhausted_retry: Duration,

    /// How often the cloud is asked about a silent Machine, and a deletion that found nothing is
    /// repeated.
    pub witness_period: Duration,
    /// How long a VM must be absent, without a break, for that to count as evidence.
    pub absence_evidence: Duration,
    /// How often the cloud is asked about healthy Machines. Notices are read twice as often. 0 ends both.
    pub cloud_check_period: Duration,
    pub orphan_min_age: Duration,
    /// How long an orphan whose Node is Ready is left alone.
    pub orphan_ready_wait: Duration,
    /// The longest wait before a set replaces a Machine that never joined.
    pub max_replacement_backoff: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespace: "default".to_owned(),
            fleet_half: true,
            machine_half: true,
            has_target_cluster: true,
            own_node: None,
            own_pod: None,
            safety_up: 2,
            safety_down: 1,
            overshooting_period: Duration::from_mins(1),
            shield_nodes_during_rollout: true,
            creation_timeout: Duration::from_mins(20),
            health_timeout: Duration::from_mins(10),
            drain_timeout: Duration::from_hours(2),
            in_place_update_timeout: Duration::from_mins(20),
            preserve_timeout: Duration::from_hours(96),
            max_evict_retries: 360,
            pv_detach_timeout: Duration::from_mins(2),
            pv_reattach_timeout: Duration::from_secs(90),
            orphan_sweep_period: Duration::from_mins(15),
            api_check_period: Duration::from_mins(1),
            api_check_timeout: Duration::from_secs(30),
            node_conditions: "KernelDeadlock,ReadonlyFilesystem,DiskPressure,NetworkUnavailable"
                .to_owned(),
            bootstrap_token_groups: String::new(),
            resource_exhausted_retry: Duration::from_mins(10),
            witness_period: Duration::from_secs(15),
            absence_evidence: Duration::from_mins(1),
            cloud_check_period: Duration::from_mins(1),
            orphan_min_age: Duration::from_mins(10),
            orphan_ready_wait: Duration::from_hours(1),
            max_replacement_backoff: Duration::from_mins(5),
        }
    }
}
