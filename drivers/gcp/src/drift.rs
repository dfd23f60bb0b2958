//! The fields of its class from which a VM differs, as far as reading it shows.

use rootstock_guest_sdk::clouds::gcp::Zone;
use rootstock_guest_sdk::json::text;

use crate::instance::{Instance, last_segment};
use crate::spec::Spec;

/// Text that either side leaves empty is not compared. A VM may have more tags, disks and interfaces.
pub fn fields(spec: &Spec, zone: &Zone, instance: &Instance) -> Vec<String> {
    let shown = |pointer: &str| last_segment(text(&instance.0, pointer));
    let differs = |wanted: &str, pointer: &str| {
        !wanted.is_empty()
            && !shown(pointer).is_empty()
            && !wanted.eq_ignore_ascii_case(shown(pointer))
    };
    let flag_differs = |wanted: bool, pointer: &str| {
        instance
            .0
            .pointer(pointer)
            .and_then(|flag| flag.as_bool())
            .is_some_and(|flag| flag != wanted)
    };
    let mut fields = Vec::new();
    let mut note = |field: &str, differs: bool| fields.extend(differs.then(|| field.to_owned()));
    note("zone", !spec.zone.is_empty() && spec.zone != zone.name);
    // A custom type of the first series has two names.
    let short_name = spec.machine_type.replacen("n1-custom-", "custom-", 1);
    note(
        "machineType",
        [&spec.machine_type, &short_name].iter().all(|it| differs(it, "/machineType")),
    );
    note("minCpuPlatform", differs(&spec.min_cpu_platform, "/minCpuPlatform"));
    note("canIpForward", flag_differs(spec.can_ip_forward, "/canIpForward"));
    note("tags", !spec.tags.iter().all(|tag| instance.has_tag(tag)));
    let wanted = &spec.scheduling;
    note("scheduling.preemptible", flag_differs(wanted.preemptible, "/scheduling/preemptible"));
    // A preemptible VM has no choice in these.
    if !instance.is_preemptible() {
        let restart = flag_differs(wanted.automatic_restart, "/scheduling/automaticRestart");
        note("scheduling.automaticRestart", restart);
        let maintenance = differs(&wanted.on_host_maintenance, "/scheduling/onHostMaintenance");
        note("scheduling.onHostMaintenance", maintenance);
    }
    // `default` stands for an account, and is shown as that.
    if let Some(account) = spec.service_accounts.first().filter(|it| it.email.contains('@')) {
        note("serviceAccounts[0].email", differs(&account.email, "/serviceAccounts/0/email"));
    }
    if let Some(gpu) = &spec.gpu {
        note(
            "gpu.acceleratorType",
            differs(&gpu.accelerator_type, "/guestAccelerators/0/acceleratorType"),
        );
        let count = instance.0["guestAccelerators"][0]["acceleratorCount"].as_i64();
        note("gpu.count", count.unwrap_or_default() != gpu.count);
    }
    for (index, wanted) in spec.network_interfaces.iter().enumerate() {
        for (field, name) in [("network", &wanted.network), ("subnetwork", &wanted.subnetwork)] {
            let differs = differs(name, &format!("/networkInterfaces/{index}/{field}"));
            note(&format!("networkInterfaces[{index}].{field}"), differs);
        }
    }
    for (index, wanted) in spec.disks.iter().enumerate() {
        if wanted.size_gb > 0 && !wanted.is_local() && instance.own_disk(index).is_some() {
            let differs =
                differs(&wanted.size_gb.to_string(), &format!("/disks/{index}/diskSizeGb"));
            note(&format!("disks[{index}].sizeGb"), differs);
        }
    }
    fields
}
