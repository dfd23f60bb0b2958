//! Planned maintenance, which a VM's instance view shows, and failing hardware.

use rootstock_guest_sdk::{
    Code, Context, Error, Notice, Result, encoding::parse_timestamp, json::text,
};

use crate::{
    arm::{Arm, Resource},
    graph::{self, quote},
    names,
    spec::Spec,
};

const HARDWARE_FAULTS: [&str; 3] = [
    "VirtualMachinePossiblyDegradedDueToHardwareFailure",
    "VirtualMachineMigrationScheduledForDegradedHardware",
    "VirtualMachineScheduledForServiceHealing",
];

/// A VM that was made during the campaign is left to its reboot, as its successor might meet it too.
pub fn maintenance(context: &Context, vm: &Resource) -> Option<String> {
    let plan = vm.0.pointer("/properties/instanceView/maintenanceRedeployStatus")?;
    let time = |at| parse_timestamp(text(plan, at));
    let created = parse_timestamp(text(&vm.0, "/properties/timeCreated"));
    let campaign =
        time("/preMaintenanceWindowStartTime").or(time("/maintenanceWindowStartTime"))?;
    let is_ahead = time("/maintenanceWindowEndTime")? > context.now()
        && text(plan, "/lastOperationResultCode") != "MaintenanceCompleted";
    (is_ahead && campaign <= context.now() && created < Some(campaign))
        .then(|| format!("planned maintenance from {}", text(plan, "/maintenanceWindowStartTime")))
}

/// Azure heals such a VM by moving it, so there is no deadline.
pub fn failing_hardware(arm: &Arm, spec: &Spec) -> Result<Vec<Notice>> {
    let query = format!(
        "HealthResources | where type =~ 'microsoft.resourcehealth/resourceannotations' \
         | where resourceGroup =~ {} \
         | project id, annotation = tostring(properties.annotationName), \
         target = tostring(properties.targetResourceId) | order by id asc",
        quote(&spec.resource_group)
    );
    let mut notices = Vec::new();
    let listed = graph::rows(arm, &query, &mut |row| {
        let (annotation, target) =
            (text(row, "/annotation"), text(row, "/target").to_ascii_lowercase());
        let vm = target.split_once("/microsoft.compute/virtualmachines/").map(|(_, vm)| vm);
        if let Some(vm) = vm.filter(|_| HARDWARE_FAULTS.contains(&annotation)) {
            notices.push(Notice::new(names::provider_id(spec, vm), annotation));
        }
    });
    match listed {
        Err(error) if error.code == Code::PermissionDenied => {
            let message = "the right Microsoft.ResourceHealth/availabilityStatuses/read is missing";
            Err(Error::new(error.code, message).nothing_done())
        }
        listed => listed.map(|()| notices),
    }
}
