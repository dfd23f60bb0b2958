//! The flags that decisions depend on.

use std::time::Duration;

use anyhow::ensure;
use clap::builder::NonEmptyStringValueParser;
use rootstock_controller::Settings;

use super::values::{GoFlag, duration};

fn usual() -> Settings {
    Settings::default()
}

#[derive(clap::Args)]
#[command(next_help_heading = "Machines")]
pub struct SettingFlags {
    /// Time for a Node to join before its Machine fails
    #[arg(long, value_parser = duration, go_duration = usual().creation_timeout)]
    machine_creation_timeout: Duration,
    /// Time that a Machine may be unhealthy before it fails
    #[arg(long, value_parser = duration, go_duration = usual().health_timeout)]
    machine_health_timeout: Duration,
    /// Time to drain a Node before its deletion is forced
    #[arg(long, value_parser = duration, go_duration = usual().drain_timeout)]
    machine_drain_timeout: Duration,
    /// Time for an in-place update before it fails
    #[arg(long, value_parser = duration, go_duration = usual().in_place_update_timeout)]
    machine_inplace_update_timeout: Duration,
    /// How long a Machine is preserved
    #[arg(long, value_parser = duration, go_duration = usual().preserve_timeout)]
    machine_preserve_timeout: Duration,
    /// Rounds of 20s in which a pod's eviction is tried before it is deleted
    #[arg(long, value_name = "N", default_value_t = usual().max_evict_retries)]
    machine_max_evict_retries: u32,
    /// Wait for an evicted pod's volumes to detach
    #[arg(long, value_parser = duration, go_duration = usual().pv_detach_timeout)]
    machine_pv_detach_timeout: Duration,
    /// Wait for those volumes to attach elsewhere
    #[arg(long, value_parser = duration, go_duration = usual().pv_reattach_timeout)]
    machine_pv_reattach_timeout: Duration,
    /// Node conditions that mean ill health, separated by commas
    #[arg(long, value_name = "LIST", default_value_t = usual().node_conditions)]
    node_conditions: String,
    /// Extra groups of bootstrap tokens, separated by commas
    #[arg(long, value_name = "LIST")]
    bootstrap_token_auth_extra_groups: Option<String>,
    /// Longest wait between probes of a class that has no capacity; more than 2m counts as 2m
    #[arg(long, value_parser = duration, go_duration = usual().resource_exhausted_retry)]
    resource_exhausted_retry: Duration,
    /// How often the cloud is asked about a silent Machine, or a deletion that found nothing is repeated
    #[arg(long, value_parser = duration, go_duration = usual().witness_period)]
    machine_witness_period: Duration,
    /// How long a silent Machine's VM must be absent before the Machine fails early
    #[arg(long, value_parser = duration, go_duration = usual().absence_evidence)]
    machine_absence_evidence: Duration,
    /// How often the cloud is asked about healthy Machines; notices are read twice as often; 0 turns both off
    #[arg(long, value_parser = duration, go_duration = usual().cloud_check_period)]
    cloud_check_period: Duration,
    /// Longest wait before a Machine that never joined is replaced
    #[arg(long, value_parser = duration, go_duration = usual().max_replacement_backoff)]
    machine_max_replacement_backoff: Duration,
    /// Keep the autoscaler from removing Nodes during a rollout
    #[arg(long, go_bool = usual().shield_nodes_during_rollout)]
    autoscaler_scaledown_annotation_during_rollout: bool,
    /// The target cluster's Node that this process runs on; it is drained only once another can take over
    #[arg(long, value_name = "NAME", requires = "own_pod", value_parser = NonEmptyStringValueParser::new())]
    own_node: Option<String>,
    /// This process's pod on that Node
    #[arg(long, value_name = "NAME", requires = "own_node", value_parser = NonEmptyStringValueParser::new())]
    own_pod: Option<String>,

    /// Machines beyond replicas and surge at which a set is frozen
    #[arg(long, help_heading = "Safety", value_name = "N", default_value_t = usual().safety_up, value_parser = clap::value_parser!(i32).range(0..))]
    safety_up: i32,
    /// How far below that limit a set thaws
    #[arg(long, help_heading = "Safety", value_name = "N", default_value_t = usual().safety_down, value_parser = clap::value_parser!(i32).range(0..))]
    safety_down: i32,
    /// How long a set may stay at its limit of Machines before it freezes
    #[arg(long, help_heading = "Safety", value_parser = duration, go_duration = usual().overshooting_period)]
    machine_safety_overshooting_period: Duration,
    /// Period of the sweep for VMs without a Machine; 0 turns it off
    #[arg(long, help_heading = "Safety", value_parser = duration, go_duration = usual().orphan_sweep_period)]
    machine_safety_orphan_vms_period: Duration,
    /// Age below which no VM is swept
    #[arg(long, help_heading = "Safety", value_parser = duration, go_duration = usual().orphan_min_age)]
    machine_safety_orphan_vms_min_age: Duration,
    /// How long an orphan whose Node is Ready is left alone
    #[arg(long, help_heading = "Safety", value_parser = duration, go_duration = usual().orphan_ready_wait)]
    machine_safety_orphan_vms_ready_wait: Duration,
    /// Period of the API server check
    #[arg(long, help_heading = "Safety", value_parser = duration, go_duration = usual().api_check_period)]
    machine_safety_apiserver_statuscheck_period: Duration,
    /// Outage after which Machines are left alone
    #[arg(long, help_heading = "Safety", value_parser = duration, go_duration = usual().api_check_timeout)]
    machine_safety_apiserver_statuscheck_timeout: Duration,
}

impl SettingFlags {
    pub fn into_settings(self) -> anyhow::Result<Settings> {
        let api_check_period = self.machine_safety_apiserver_statuscheck_period;
        let api_check_timeout = self.machine_safety_apiserver_statuscheck_timeout;
        ensure!(
            api_check_period >= api_check_timeout,
            "--machine-safety-apiserver-statuscheck-period must not be less than \
             --machine-safety-apiserver-statuscheck-timeout"
        );
        Ok(Settings {
            safety_up: self.safety_up,
            safety_down: self.safety_down,
            overshooting_period: self.machine_safety_overshooting_period,
            shield_nodes_during_rollout: self.autoscaler_scaledown_annotation_during_rollout,
            creation_timeout: self.machine_creation_timeout,
            health_timeout: self.machine_health_timeout,
            drain_timeout: self.machine_drain_timeout,
            in_place_update_timeout: self.machine_inplace_update_timeout,
            preserve_timeout: self.machine_preserve_timeout,
            max_evict_retries: self.machine_max_evict_retries,
            pv_detach_timeout: self.machine_pv_detach_timeout,
            pv_reattach_timeout: self.machine_pv_reattach_timeout,
            orphan_sweep_period: self.machine_safety_orphan_vms_period,
            api_check_period,
            api_check_timeout,
            node_conditions: self.node_conditions,
            bootstrap_token_groups: self.bootstrap_token_auth_extra_groups.unwrap_or_default(),
            resource_exhausted_retry: self.resource_exhausted_retry,
            witness_period: self.machine_witness_period,
            absence_evidence: self.machine_absence_evidence,
            cloud_check_period: self.cloud_check_period,
            orphan_min_age: self.machine_safety_orphan_vms_min_age,
            orphan_ready_wait: self.machine_safety_orphan_vms_ready_wait,
            max_replacement_backoff: self.machine_max_replacement_backoff,
            own_node: self.own_node,
            own_pod: self.own_pod,
            ..usual()
        })
    }
}
