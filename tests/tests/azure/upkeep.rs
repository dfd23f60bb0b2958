//! Notices, drift and the tags of live VMs.

use jiff::Timestamp;
use rootstock_sandbox::CallError;
use rootstock_sandbox::types::{MachineStatus, Progress};
use rootstock_tests::arm::{Arm, Call, Kind, Refusal};
use rootstock_tests::harness::{Fault, json, secs};

use crate::account::{Account, CLUSTER};

async fn reported(account: &Account, key: &str) -> Vec<String> {
    let MachineStatus::Found(vm) = account.status().await else { panic!("no VM") };
    vm.extensions.into_iter().filter(|(other, _)| other == key).map(|(_, value)| value).collect()
}

#[tokio::test]
async fn failing_hardware_is_a_notice_and_a_missing_right_is_named() {
    let mut account = Account::new().await;
    let id = account.create().await.unwrap().provider_id;
    let cases = [
        ("VirtualMachineRestarted", vec![]),
        ("VirtualMachinePossiblyDegradedDueToHardwareFailure", vec![id]),
    ];
    for (annotation, expected) in cases {
        account.arm.edit(Kind::Vm, "vm", |vm| vm.health_annotation = Some(annotation));
        let notices = account.call().list_notices(&account.class()).await.unwrap().notices;
        assert_eq!(Vec::from_iter(notices.into_iter().map(|it| it.provider_id)), expected);
    }
    let refusal = Refusal::new(403, "AuthorizationFailed", "not you");
    account.arm.inject(Call::QueryHealth, Fault::Refuse(refusal));
    let Err(CallError::Driver(error)) = account.call().list_notices(&account.class()).await else {
        panic!("no refusal")
    };
    assert!(error.message.contains("Microsoft.ResourceHealth/availabilityStatuses/read"));
}

#[tokio::test]
async fn planned_maintenance_is_a_notice_for_a_vm_from_before_its_campaign() {
    let mut account = Account::new().await;
    account.create().await.unwrap();
    let now = Timestamp::now();
    for (age, result, notices) in
        [(7200, "None", 1), (7200, "MaintenanceCompleted", 0), (60, "None", 0)]
    {
        account.arm.edit(Kind::Vm, "vm", |vm| {
            vm.created = now - secs(age);
            vm.maintenance = json!({
                "preMaintenanceWindowStartTime": now - secs(3600),
                "maintenanceWindowStartTime": now + secs(86_400),
                "maintenanceWindowEndTime": now + secs(90_000),
                "lastOperationResultCode": result,
            });
        });
        assert_eq!(reported(&account, "notice").await.len(), notices, "{age} {result}");
    }
}

#[tokio::test]
async fn a_resized_vm_differs_from_its_class_and_a_moving_image_name_does_not() {
    let mut account = Account::new().await;
    account.spec["properties"]["storageProfile"]["imageReference"] =
        json!({"urn": "debian:debian:13:latest"});
    account.create().await.unwrap();
    assert_eq!(reported(&account, "drift").await, [""; 0]);
    account.arm.edit(Kind::Vm, "vm", |vm| {
        vm.body["properties"]["hardwareProfile"]["vmSize"] = json!("Other")
    });
    assert_eq!(reported(&account, "drift").await, ["properties.hardwareProfile.vmSize"]);
}

#[tokio::test]
async fn tags_reach_the_nic_and_the_disks_and_spare_those_of_ownership_and_of_others() {
    let mut account = Account::with_data_disks().await;
    account.spec["tags"]["old"] = json!("1");
    account.create().await.unwrap();
    account.arm.edit(Kind::Vm, "vm", |vm| vm.body["tags"]["backup"] = json!("theirs"));

    account.spec["tags"] = Arm::tags("another");
    account.spec["tags"]["new"] = json!("2");
    let dropped = ["OLD".to_owned(), format!("kubernetes.io-cluster-{CLUSTER}")];
    let progress = account.call().set_tags(&account.class(), &account.machine, &dropped).await;
    assert_eq!(progress.unwrap(), Progress::Done);
    let mut expected = Arm::tags(CLUSTER);
    (expected["new"], expected["backup"]) = (json!("2"), json!("theirs"));
    assert_eq!(account.arm.all(Kind::Vm)[0].body["tags"], expected);
    let tags =
        Vec::from_iter(account.arm.resources().into_iter().map(|it| it.body["tags"].clone()));
    assert!(
        tags.len() == 5 && tags.iter().all(|it| it["new"] == "2" && it["old"].is_null()),
        "{tags:?}"
    );
}
