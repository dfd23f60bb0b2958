use rootstock_guest_sdk::{
    Code, Vm,
    VmState::{self, *},
};

use super::*;

const SOON: &str = "2030-01-01T00:01:00.1234567+00:00";
const LATER: &str = "2030-02-01T00:00:00.1234567+00:00";

fn status(provisioning: &str, power: &str, time: &str) -> Vm {
    status_of(&Machine::new("vm"), provisioning, power, time)
}

fn status_of(machine: &Machine, provisioning: &str, power: &str, time: &str) -> Vm {
    let mut statuses =
        vec![json!({"code": format!("ProvisioningState/{provisioning}"), "time": time})];
    if !power.is_empty() {
        statuses.push(json!({"code": format!("PowerState/{power}")}));
    }
    let vm = json!({"properties": {
        "provisioningState": provisioning.split('/').next(),
        "timeCreated": "2030-01-01T00:00:00.1234567+00:00",
        "instanceView": {"statuses": statuses},
    }});
    let host = azure_answering(Method::Get, "&$expand=instanceView", Response::new(200, vm));
    Azure::status(&host.context(), &class(&spec()), machine).unwrap().unwrap()
}

#[test]
fn a_vm_is_terminal_only_when_deleted_or_when_its_creation_failed() {
    let cases: &[(&str, &str, &str, VmState)] = &[
        ("Creating", "", SOON, Starting),
        ("Creating", "stopped", SOON, Starting),
        ("Succeeded", "running", SOON, Running),
        ("Succeeded", "", SOON, Running),
        ("Updating", "starting", LATER, Starting),
        ("Migrating", "levitating", LATER, Running),
        ("Succeeded", "Deallocated", LATER, Stopped),
        ("Succeeded", "stopping", LATER, Stopped),
        ("DELETING", "running", LATER, Terminal),
        ("failed/AllocationFailed", "", SOON, Terminal),
        ("failed/AllocationFailed", "deallocated", SOON, Terminal),
        ("failed/AllocationFailed", "", "", Terminal),
        ("failed/AllocationFailed", "deallocated", LATER, Stopped),
        ("failed/AllocationFailed", "deallocated", "", Stopped),
        ("failed/OSProvisioningTimedOut", "running", SOON, Running),
        ("failed/AttachDiskWhileBeingDetached", "running", SOON, Running),
        ("failed/AttachDiskWhileBeingDetached", "", LATER, Running),
        ("failed/VMStoppedToWarnSubscription", "stopped", LATER, Stopped),
        ("Failed", "", "", Running),
    ];
    for &(provisioning, power, time, expected) in cases {
        assert_eq!(
            status(provisioning, power, time).state,
            expected,
            "{provisioning} {power} {time}"
        );
    }
}

#[test]
fn a_failed_creation_carries_its_code_and_a_failed_update_none() {
    let stillborn = status("failed/ZonalAllocationFailed", "", SOON);
    assert_eq!(stillborn.reason_code, Some(Code::ResourceExhausted));
    assert!(stillborn.reason.unwrap().contains("ZonalAllocationFailed"));
    assert_eq!(status("failed/InternalOperationError", "", SOON).reason_code, Some(Code::Internal));
    assert_eq!(status("failed/AllocationFailed", "running", LATER).reason_code, None);
}

#[test]
fn an_early_failure_of_a_vm_whose_node_has_joined_is_not_that_of_its_creation() {
    let mut machine = Machine::new("vm");
    machine
        .annotations
        .insert("node.machine.sapcloud.io/machine-join-duration".into(), "1m".into());
    assert_eq!(status_of(&machine, "failed/AttachDiskFailed", "stopped", SOON).state, Stopped);
}
