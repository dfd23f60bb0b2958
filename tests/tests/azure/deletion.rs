use rootstock_sandbox::types::Deletion;
use rootstock_tests::arm::{Arm, Call, GROUP, Kind, Refusal, internal_error, not_found};
use rootstock_tests::harness::{Fault, json, until};

use crate::account::{Account, forget_delete_options};

const NOTHING: [&str; 0] = [];

async fn older_vm() -> Account {
    let mut account = Account::with_data_disks().await;
    account.create().await.unwrap();
    forget_delete_options(&account.arm, "vm");
    account
}

#[tokio::test]
async fn the_nic_and_disks_of_an_older_vm_are_swept() {
    let mut account = older_vm().await;
    let deleted = Deletion::Deleted(vec!["azure:///westeurope/vm".into()]);
    assert_eq!(account.delete().await.unwrap(), deleted);
    assert_eq!(account.arm.names(), NOTHING);
    assert_eq!(account.arm.requests(Call::Delete(Kind::Vm))[0].parameter("forceDeletion"), None);
    assert_eq!(account.delete().await.unwrap(), Deletion::NothingFound);
}

#[tokio::test]
async fn deletion_needs_neither_state_nor_a_provider_id() {
    let mut account = older_vm().await;
    until("it ends", async || {
        account.turn_to("vm");
        !matches!(account.delete_step().await.unwrap(), Deletion::Again(_))
    })
    .await;
    assert_eq!(account.arm.names(), NOTHING);
}

#[tokio::test]
async fn disks_that_the_class_no_longer_names_are_stored_before_the_vm_goes() {
    let mut account = older_vm().await;
    account.spec["properties"] = json!("no longer valid");
    account.delete_step().await.unwrap();
    assert!(account.arm.requests(Call::Delete(Kind::Vm)).is_empty());
    account.arm.inject_times(1, Call::Delete(Kind::Vm), Fault::LoseReply);
    account.delete().await.unwrap_err();
    account.delete().await.unwrap();
    assert_eq!(account.arm.names(), NOTHING);
}

#[tokio::test]
async fn disks_of_workloads_and_of_other_vms_are_spared() {
    let mut account = older_vm().await;
    for volume in ["pvc-1", "vm-backup"] {
        account.arm.plant(Kind::Disk, volume, json!({}));
        account.arm.edit(Kind::Vm, "vm", |vm| {
            let disks =
                vm.body["properties"]["storageProfile"]["dataDisks"].as_array_mut().unwrap();
            disks.push(json!({"name": volume, "managedDisk": {"id": Arm::id(Kind::Disk, volume)}}));
        });
    }
    account.delete_step().await.unwrap();
    until("the VM is gone", async || account.arm.all(Kind::Vm).is_empty()).await;
    account
        .arm
        .edit(Kind::Disk, "vm-os-disk", |disk| disk.holder = Some(Arm::id(Kind::Vm, "rescue")));
    account.delete().await.unwrap();
    assert_eq!(account.arm.names(), ["pvc-1", "vm-backup", "vm-os-disk"]);
}

#[tokio::test]
async fn a_vm_that_azure_denies_is_found_through_its_parts() {
    let mut account = older_vm().await;
    let denial = Fault::Refuse(not_found("vm"));
    account.arm.inject(Call::Get(Kind::Vm), denial);
    assert!(matches!(account.delete().await.unwrap(), Deletion::Deleted(_)));
    assert_eq!(account.arm.names(), NOTHING);
}

#[tokio::test]
async fn a_deletion_that_fails_later_is_reported_and_tried_again() {
    for kind in [Kind::Vm, Kind::Nic] {
        let mut account = older_vm().await;
        let refusal = Refusal::new(500, "InternalOperationError", "It went wrong.");
        account.arm.fail_later(Call::Delete(kind), 1, refusal);
        let message = account.delete().await.unwrap_err().message;
        assert!(
            message.starts_with("deleting ") && message.contains("It went wrong."),
            "{message}"
        );
        account.delete().await.unwrap();
        assert_eq!(account.arm.names(), NOTHING);
    }
}

#[tokio::test]
async fn what_a_half_done_create_left_goes_even_after_a_class_edit() {
    let mut account = Account::with_data_disks().await;
    account.arm.configure(|settings| settings.nic_reservation = Default::default());
    account.arm.inject_times(1, Call::Put(Kind::Vm), Fault::Refuse(internal_error()));
    account.create().await.unwrap_err();
    assert_eq!(account.arm.names(), ["vm-seed-1-data-disk", "vm-nic"]);
    account.spec["properties"]["storageProfile"]["dataDisks"] = json!([]);
    account.delete().await.unwrap();
    assert_eq!(account.arm.names(), NOTHING);
}

#[tokio::test]
async fn a_missing_group_is_nothing_found_but_a_missing_subscription_is_doubt() {
    let mut account = Account::new().await;
    account.spec["resourceGroup"] = json!("gone");
    assert_eq!(account.delete().await.unwrap(), Deletion::NothingFound);
    account.secret[0].1 = "another-subscription".into();
    assert!(account.delete().await.unwrap_err().message.contains("SubscriptionNotFound"));
}

#[tokio::test]
async fn a_class_that_looks_elsewhere_neither_misses_the_vm_nor_deletes_its_namesake() {
    let mut account = Account::new().await;
    account.create().await.unwrap();
    let first = std::mem::take(&mut account.machine);
    account.spec["resourceGroup"] = json!(format!("{GROUP}-2"));
    account.turn_to("vm");
    account.create().await.unwrap();

    account.machine = first;
    assert!(account.delete().await.unwrap_err().message.contains("resourceGroup"));
    account.spec["resourceGroup"] = json!(GROUP.to_uppercase());
    let subscription = std::mem::replace(&mut account.secret[0].1, "other".into());
    assert!(account.delete().await.unwrap_err().message.contains("another subscription"));
    assert!(account.arm.requests(Call::Delete(Kind::Vm)).is_empty());

    account.secret[0].1 = subscription;
    account.delete().await.unwrap();
    let [left] = &account.arm.all(Kind::Vm)[..] else { panic!("not one VM") };
    assert_eq!(left.group(), format!("{GROUP}-2"));
}
