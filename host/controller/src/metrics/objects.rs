//! Upstream's metrics about objects, built from the cache so that no series outlives its object.

use std::fmt;
use std::sync::Arc;

use rootstock_api::{
    FailedMachine, IntOrString, Machine, MachineDeployment, MachineSet, Meta, Phase, Resource,
    RollingUpdate, StrategyType,
};

use super::writer::{Labels, Writer};

/// The end of a gauge's name, the field that it shows, and its value if it has one.
type Field<T> = (&'static str, &'static str, fn(&T) -> Option<i64>);

#[rustfmt::skip]
const SET_FIELDS: &[Field<MachineSet>] = &[
    ("info_spec_replicas", "spec.replicas", |s| some(s.spec.replicas)),
    ("info_spec_min_ready_seconds", "spec.minReadySeconds", |s| some(s.spec.min_ready_seconds)),
    ("status_replicas", "status.replicas", |s| some(s.status.replicas)),
    ("status_ready_replicas", "status.readyReplicas", |s| some(s.status.ready_replicas)),
    ("status_available_replicas", "status.availableReplicas", |s| some(s.status.available_replicas)),
    ("status_fully_labelled_replicas", "status.fullyLabeledReplicas", |s| some(s.status.fully_labeled_replicas)),
];

#[rustfmt::skip]
const DEPLOYMENT_FIELDS: &[Field<MachineDeployment>] = &[
    ("info_spec_replicas", "spec.replicas", |d| some(d.spec.replicas)),
    ("info_spec_paused", "spec.paused", |d| some(d.spec.paused)),
    ("info_spec_min_ready_seconds", "spec.minReadySeconds", |d| some(d.spec.min_ready_seconds)),
    ("info_spec_rolling_update_max_surge", "maxSurge, in Machines", |d| in_machines(d, rolling(d)?.max_surge.as_ref()?, f64::ceil)),
    ("info_spec_rolling_update_max_unavailable", "maxUnavailable, in Machines", |d| in_machines(d, rolling(d)?.max_unavailable.as_ref()?, f64::floor)),
    ("info_spec_revision_history_limit", "spec.revisionHistoryLimit", |d| some(d.spec.revision_history_limit?)),
    ("info_spec_progress_deadline_seconds", "spec.progressDeadlineSeconds", |d| some(d.spec.progress_deadline_seconds?)),
    ("info_spec_rollback_to_revision", "spec.rollbackTo.revision", |d| some(d.spec.rollback_to.as_ref()?.revision)),
    ("status_replicas", "status.replicas", |d| some(d.status.replicas)),
    ("status_ready_replicas", "status.readyReplicas", |d| some(d.status.ready_replicas)),
    ("status_available_replicas", "status.availableReplicas", |d| some(d.status.available_replicas)),
    ("status_unavailable_replicas", "status.unavailableReplicas", |d| some(d.status.unavailable_replicas)),
    ("status_updated_replicas", "status.updatedReplicas", |d| some(d.status.updated_replicas)),
    ("status_collision_count", "status.collisionCount", |d| some(d.status.collision_count?)),
];

pub(super) fn machines(out: &mut Writer, machines: &[Arc<Machine>]) -> fmt::Result {
    let mut kind = Objects { out, prefix: "mcm_machine", objects: machines };
    kind.count_and_info(|machine| {
        vec![
            ("spec_provider_id", machine.spec.provider_id.clone()),
            ("spec_class_api_group", machine.spec.class.api_group.clone()),
            ("spec_class_kind", machine.spec.class.kind.clone()),
            ("spec_class_name", machine.spec.class.name.clone()),
            ("node_name", machine.node_name().unwrap_or_default().to_owned()),
        ]
    })?;
    let help = "Terminating -4, Failed -3, CrashLoopBackOff -2, Unknown -1, Running 1, others 0";
    kind.fields(&[("current_status_phase", help, |machine| Some(phase_number(machine.phase())))])?;
    kind.conditions(|machine| {
        machine.status.conditions.iter().map(|each| (&*each.kind, &*each.status)).collect()
    })
}

pub(super) fn sets(out: &mut Writer, sets: &[Arc<MachineSet>]) -> fmt::Result {
    let mut kind = Objects { out, prefix: "mcm_machine_set", objects: sets };
    kind.count_and_info(|set| {
        vec![
            ("spec_machine_class_api_group", set.spec.machine_class.api_group.clone()),
            ("spec_machine_class_kind", set.spec.machine_class.kind.clone()),
            ("spec_machine_class_name", set.spec.machine_class.name.clone()),
        ]
    })?;
    kind.fields(SET_FIELDS)?;
    kind.conditions(|set| {
        set.status.conditions.iter().map(|each| (&*each.kind, &*each.status)).collect()
    })?;
    kind.failed_machines(|set| &set.status.failed_machines)
}

pub(super) fn deployments(out: &mut Writer, deployments: &[Arc<MachineDeployment>]) -> fmt::Result {
    let mut kind = Objects { out, prefix: "mcm_machine_deployment", objects: deployments };
    kind.count_and_info(|pool| vec![("spec_strategy_type", pool.spec.strategy.kind.to_string())])?;
    kind.fields(DEPLOYMENT_FIELDS)?;
    kind.conditions(|pool| {
        pool.status.conditions.iter().map(|each| (&*each.kind, &*each.status)).collect()
    })?;
    kind.failed_machines(|pool| &pool.status.failed_machines)
}

struct Objects<'a, 'p, T> {
    out: &'a mut Writer<'p>,
    prefix: &'static str,
    objects: &'a [Arc<T>],
}

impl<T: Resource> Objects<'_, '_, T> {
    fn count_and_info(&mut self, details: fn(&T) -> Labels) -> fmt::Result {
        let name = format!("{}_items_total", self.prefix);
        self.out.gauge(&name, "Number of objects.", self.objects.len() as i64)?;
        self.gauges("info", "Facts about each object.", |object| {
            let mut labels = details(object);
            labels.insert(0, ("createdAt", object.meta().created().as_second().to_string()));
            vec![(labels, 1)]
        })
    }

    fn fields(&mut self, fields: &[Field<T>]) -> fmt::Result {
        fields.iter().try_for_each(|(name, help, value)| {
            self.gauges(name, help, |object| Vec::from_iter(value(object).map(|n| (Vec::new(), n))))
        })
    }

    fn conditions(&mut self, conditions: fn(&T) -> Vec<(&str, &str)>) -> fmt::Result {
        self.gauges("status_condition", "False 0, True 1, Unknown 2.", |object| {
            let series = conditions(object).into_iter().map(|(kind, status)| {
                let value = ["False", "True"].iter().position(|word| *word == status);
                (vec![("condition", kind.to_owned())], value.unwrap_or(2) as i64)
            });
            series.collect()
        })
    }

    fn failed_machines(&mut self, failed: fn(&T) -> &Vec<FailedMachine>) -> fmt::Result {
        self.gauges("failed_machines", "Machines whose last operation failed.", |object| {
            let series = failed(object).iter().map(|machine| {
                let operation = &machine.last_operation;
                let labels = vec![
                    ("failed_machine_name", machine.name.clone()),
                    ("failed_machine_provider_id", machine.provider_id.clone()),
                    ("failed_machine_owner_ref", machine.owner_ref.clone()),
                    ("failed_machine_last_operation_state", operation.state.to_string()),
                    (
                        "failed_machine_last_operation_machine_operation_type",
                        operation.kind.to_string(),
                    ),
                ];
                (labels, 1)
            });
            series.collect()
        })
    }

    fn gauges(
        &mut self,
        name: &str,
        help: &str,
        of: impl Fn(&T) -> Vec<(Labels, i64)>,
    ) -> fmt::Result {
        let series = self.objects.iter().flat_map(|object| {
            // A status may hold an entry twice, and a scrape may not.
            let mut series = of(object);
            series.sort();
            series.dedup_by(|one, other| one.0 == other.0);
            series.into_iter().map(|(labels, value)| (identified(object.meta(), labels), value))
        });
        self.out.gauges(&format!("{}_{name}", self.prefix), help, series)
    }
}

fn identified(meta: &Meta, mut labels: Labels) -> Labels {
    labels.splice(..0, [("name", meta.name.clone()), ("namespace", meta.namespace.clone())]);
    labels
}

fn some(value: impl Into<i64>) -> Option<i64> {
    Some(value.into())
}

fn phase_number(phase: &Phase) -> i64 {
    match phase {
        Phase::Terminating => -4,
        Phase::Failed => -3,
        Phase::CrashLoopBackOff => -2,
        Phase::Unknown => -1,
        Phase::Running => 1,
        _ => 0,
    }
}

fn rolling(deployment: &MachineDeployment) -> Option<&RollingUpdate> {
    let strategy = &deployment.spec.strategy;
    strategy.rolling_update.as_ref().filter(|_| strategy.kind == StrategyType::RollingUpdate)
}

fn in_machines(of: &MachineDeployment, limit: &IntOrString, round: fn(f64) -> f64) -> Option<i64> {
    match limit {
        IntOrString::Int(count) => Some(*count),
        IntOrString::String(text) => {
            let percent: i32 = text.strip_suffix('%')?.parse().ok()?;
            Some(round(f64::from(percent) * f64::from(of.spec.replicas) / 100.0) as i64)
        }
    }
}
