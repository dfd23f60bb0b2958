//! What a VM's provisioning and power states mean.

use std::time::Duration;

use rootstock_guest_sdk::{
    Vm, VmState,
    encoding::parse_timestamp,
    json::{items, text},
};
use serde_json::Value;

use crate::{
    arm::Resource,
    names::Names,
    refusal::{Refusal, Stage},
};

/// A failure this soon after a VM was made is taken for that of its creation.
const CREATION_TIME: Duration = Duration::from_mins(30);

/// For a VM whose creation is not in doubt. Both arguments are in lower case.
pub fn state(provisioning: &str, power: &str) -> VmState {
    match (provisioning, power) {
        ("deleting", _) => VmState::Terminal,
        ("creating", _) | (_, "creating" | "starting") => VmState::Starting,
        (_, "stopping" | "stopped" | "deallocating" | "deallocated") => VmState::Stopped,
        _ => VmState::Running,
    }
}

/// `failed_launch` is the error of the operation that made the VM, if that is known to have failed.
pub fn report(
    names: &Names,
    has_joined: bool,
    vm: &Resource,
    failed_launch: Option<Refusal>,
) -> Vm {
    let power =
        status(vm, "powerstate/").map(|(power, _)| power.to_ascii_lowercase()).unwrap_or_default();
    let provisioning = vm.state();
    let usual = names.in_state(state(&provisioning, &power));
    if provisioning != "failed" {
        return match usual.state {
            VmState::Terminal => usual.with_reason("the VM is being deleted", None),
            VmState::Stopped => usual.with_reason(format!("the VM is {power}"), None),
            _ => usual,
        };
    }
    // `Failed` tells only of the last operation, and a VM that boots late shows it too.
    let boots = matches!(power.as_str(), "starting" | "running");

    let never_ran =
        !boots && !has_joined && (failed_launch.is_some() || failed_at_birth(vm, &power));
    let failure = failed_launch.unwrap_or_else(|| last_failure(vm));
    if never_ran {
        return stillborn(names, &failure);
    }
    usual.with_reason(
        format!("the last operation failed: {}", failure.error(Stage::Other).message),
        None,
    )
}

/// A launch that Azure accepted and then gave up.
pub fn stillborn(names: &Names, failure: &Refusal) -> Vm {
    let error = failure.error(Stage::Allocation);
    names.in_state(VmState::Terminal).with_reason(error.message, Some(error.code))
}

fn failed_at_birth(vm: &Resource, power: &str) -> bool {
    let created = parse_timestamp(text(&vm.0, "/properties/timeCreated"));
    let failed =
        status(vm, "provisioningstate/").and_then(|(_, it)| parse_timestamp(text(it, "/time")));
    match created.zip(failed) {
        Some((created, failed)) => {
            failed.duration_since(created).unwrap_or_default() < CREATION_TIME
        }
        None => power.is_empty() && last_failure(vm).lacks_capacity(Stage::Allocation),
    }
}

fn last_failure(vm: &Resource) -> Refusal {
    let (code, entry) = status(vm, "provisioningstate/failed/").unwrap_or(("Failed", &Value::Null));
    Refusal { code: code.into(), message: text(entry, "/message").into(), ..Refusal::default() }
}

/// The entry of the instance view whose code starts with `prefix`, and the rest of that code.
fn status<'a>(vm: &'a Resource, prefix: &str) -> Option<(&'a str, &'a Value)> {
    items(&vm.0, "/properties/instanceView/statuses").iter().find_map(|entry| {
        let (start, rest) = text(entry, "/code").split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some((rest, entry))
    })
}
