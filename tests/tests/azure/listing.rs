use rootstock_devcluster::simulator;
use rootstock_sandbox::types::VmState;
use rootstock_tests::arm::{Arm, Call, GROUP, Kind, internal_error};
use rootstock_tests::harness::{Fault, Value, json};

use crate::account::{Account, CLUSTER};

fn tagged(cluster: &str) -> Value {
    json!({"tags": Arm::tags(cluster)})
}

#[tokio::test]
async fn an_orphan_on_page_four_is_found_and_a_failed_page_fails_the_listing() {
    let account = Account::new().await;
    account.arm.configure(|settings| settings.page_size = 2);
    for name in ["a", "b", "c", "d", "e", "f", "orphan"] {
        account.arm.plant(Kind::Nic, &format!("{name}-nic"), tagged(CLUSTER));
    }
    assert_eq!(account.listed_names().await, ["a", "b", "c", "d", "e", "f", "orphan"]);
    assert_eq!(account.arm.requests(Call::Query).len(), 4);

    account.arm.inject(|call: &simulator::Call| call.page == 3, Fault::Refuse(internal_error()));
    assert!(account.list().await.unwrap_err().message.contains("InternalServerError"));
}

#[tokio::test]
async fn a_vm_and_its_parts_are_listed_once_with_its_state_and_age() {
    let mut account = Account::with_data_disks().await;
    let vm = account.create().await.unwrap();
    account.arm.edit(Kind::Vm, "vm", |vm| vm.power = Some("deallocated".into()));
    let [listed] = &account.list().await.unwrap()[..] else { panic!("not one entry") };
    assert_eq!((&listed.provider_id, listed.state), (&vm.provider_id, VmState::Stopped));
    assert_eq!(listed.created_at, Some(account.arm.all(Kind::Vm)[0].created.as_second() as u64));
}

#[tokio::test]
async fn only_leftovers_of_this_cluster_with_a_known_name_are_listed() {
    let mut account = Account::with_data_disks().await;
    account.spec["tags"]["kubernetes.io-role-extra"] = json!("1");
    account.spec["resourceGroup"] = json!(GROUP.to_uppercase());
    let ours = json!({"tags": account.spec["tags"]});
    let changed =
        |from: &str, to: &str| ours.to_string().replace(from, to).parse::<Value>().unwrap();
    for (kind, name, body) in [
        (Kind::Nic, "Upper-NIC", changed(CLUSTER, &CLUSTER.to_uppercase())),
        (Kind::Disk, "os-os-disk", ours.clone()),
        (Kind::Disk, "data-seed-1-data-disk", ours.clone()),
        (Kind::Disk, "upper-etcd-0-data-disk", ours.clone()),
        (Kind::Nic, "longer-nic", changed(CLUSTER, &format!("{CLUSTER}-2"))),
        (Kind::Nic, "fewer-nic", tagged(CLUSTER)),
        (Kind::Nic, "bastion", ours.clone()),
        (Kind::Nic, "-nic", ours.clone()),
        (Kind::Disk, "pvc-1", ours.clone()),
        (Kind::Nic, "foreign-nic", ours.clone()),
    ] {
        account.arm.plant(kind, name, body);
    }
    account
        .arm
        .edit(Kind::Nic, "foreign-nic", |nic| nic.holder = Some(Arm::id(Kind::Vm, "foreign")));
    assert_eq!(account.listed_names().await, ["data", "os", "upper"]);
}

#[tokio::test]
async fn a_class_without_a_cluster_tag_lists_nothing_of_others() {
    let mut account = Account::new().await;
    account.arm.plant(Kind::Nic, "other-nic", tagged("other"));
    account.spec["tags"] = json!({"kubernetes.io-role-node": "1"});
    assert!(account.list().await.unwrap_err().message.contains("providerSpec.tags"));
}

#[tokio::test]
async fn a_vm_is_listed_with_the_mark_of_the_cluster_that_launched_it() {
    let mut account = Account::new().await;
    account.mark = Some("first");
    account.create().await.unwrap();
    account.mark = Some("second");
    let [listed] = &account.list().await.unwrap()[..] else { panic!("not one entry") };
    assert_eq!(listed.extensions, [("cluster-mark".to_owned(), "first".to_owned())]);
}
