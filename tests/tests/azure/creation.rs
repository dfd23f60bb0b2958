use base64::prelude::{BASE64_STANDARD, Engine};
use rootstock_sandbox::types::{Deletion, MachineStatus, Progress, VmState};
use rootstock_tests::arm::{
    ASSERTION, Arm, Call, GROUP, Kind, Refusal, internal_error, no_capacity, no_quota, not_found,
};
use rootstock_tests::harness::{Fault, Scratch, json, secs, text, until};

use crate::account::{Account, RESOURCE_EXHAUSTED};

const PARTS: [&str; 5] = ["vm-0-data-disk", "vm-os-disk", "vm-seed-1-data-disk", "vm", "vm-nic"];

#[tokio::test]
async fn a_vm_is_made_with_one_token_and_one_put_per_resource() {
    for location_polling in [false, true] {
        let mut account = Account::with_data_disks().await;
        account.arm.configure(|settings| settings.location_polling = location_polling);
        let vm = account.create().await.unwrap();
        assert_eq!(vm.provider_id, "azure:///westeurope/vm");
        assert_eq!((vm.node_name.as_deref(), vm.state), (Some("vm"), VmState::Running));
        assert_eq!(account.arm.names(), PARTS);
        assert_eq!(account.arm.all(Kind::Vm)[0].custom_data(), b"boot");
        for call in Kind::ALL.map(Call::Put).into_iter().chain([Call::Token, Call::GetImage]) {
            assert_eq!(account.arm.requests(call).len(), 1, "{call:?}");
        }
    }
}

#[tokio::test]
async fn latest_in_a_urn_is_the_highest_version() {
    let mut account = Account::with_data_disks().await;
    let storage = &mut account.spec["properties"]["storageProfile"];
    storage["imageReference"] = json!({"urn": "sap:linux:a:latest"});
    storage["dataDisks"][1]["imageRef"] = json!({"urn": "debian:debian:13:Latest"});
    account.create().await.unwrap();
    let vm = account.arm.requests(Call::Put(Kind::Vm)).remove(0).body;
    assert_eq!(vm["properties"]["storageProfile"]["imageReference"]["version"], "latest");
    assert_eq!(vm["plan"], json!({"publisher": "sap", "product": "linux", "name": "a"}));
    let disk = account.arm.requests(Call::Put(Kind::Disk)).remove(0).body;
    let source = text(&disk["properties"]["creationData"]["imageReference"]["id"]);
    assert!(source.ends_with("/skus/13/versions/1.10.2"), "{source}");
    assert_eq!(account.arm.count(Call::ListImageVersions), 2);
}

#[tokio::test]
async fn the_provider_id_comes_as_soon_as_the_launch_is_accepted() {
    let mut account = Account::new().await;
    account.arm.configure(|settings| settings.poll_interval = 17);
    let step = until("a VM is given", async || {
        Some(account.create_step().await.unwrap()).filter(|step| step.vm.is_some())
    })
    .await;
    assert_eq!(step.progress, Progress::Again(17_000));
    assert_eq!(account.arm.calls().last().unwrap().name, "Put(Vm)");
}

#[tokio::test]
async fn lost_replies_and_lost_state_never_lead_to_a_second_put() {
    let mut account = Account::with_data_disks().await;
    for kind in Kind::ALL {
        account.arm.inject_times(1, Call::Put(kind), Fault::LoseReply);
    }
    until("the VM is made", async || {
        account.turn_to("vm");
        let outcome = account.create_step().await;
        assert!(!outcome.as_ref().is_err_and(|error| error.nothing_done));
        outcome.is_ok_and(|step| step.progress == Progress::Done)
    })
    .await;
    assert_eq!(account.arm.names(), PARTS);
    assert_eq!(Kind::ALL.map(|kind| account.arm.requests(Call::Put(kind)).len()), [1; 3]);
}

#[tokio::test]
async fn a_vm_that_azure_denies_for_a_while_is_not_made_again() {
    let mut account = Account::new().await;
    account.create().await.unwrap();
    account.turn_to("vm");
    let denial = Fault::Refuse(not_found("vm"));
    account.arm.inject_times(3, Call::Get(Kind::Vm), denial);
    assert_eq!(account.create().await.unwrap().state, VmState::Running);
    assert_eq!(account.arm.requests(Call::Put(Kind::Vm)).len(), 1);
}

#[tokio::test]
async fn a_machine_with_a_provider_id_is_never_launched() {
    let mut account = Account::new().await;
    account.machine.provider_id = Some("azure:///westeurope/vm".into());
    for _ in 0..3 {
        assert!(matches!(account.create_step().await.unwrap().progress, Progress::Again(_)));
    }
    assert_eq!(account.arm.names(), [""; 0]);
}

#[tokio::test]
async fn a_launch_that_fails_later_ends_with_a_terminal_vm() {
    for vanishes in [false, true] {
        let mut account = Account::new().await;
        account.arm.configure(|settings| settings.failures_vanish = vanishes);
        account.arm.fail_later(Call::Put(Kind::Vm), 1, no_capacity());
        let vm = account.create().await.unwrap();
        assert_eq!((vm.state, vm.reason_code), (VmState::Terminal, Some(RESOURCE_EXHAUSTED)));
        assert!(vm.reason.as_ref().unwrap().contains("ZonalAllocationFailed"));

        let stays = !account.arm.all(Kind::Vm).is_empty();
        let expected = if stays { MachineStatus::Found(vm) } else { MachineStatus::Absent };
        assert_eq!(account.status().await, expected);
        account.delete().await.unwrap();
        assert_eq!(account.arm.names(), [""; 0]);
    }
}

#[tokio::test]
async fn the_reason_of_a_vanished_launch_outlasts_a_failed_read() {
    let mut account = Account::new().await;
    account.arm.configure(|settings| settings.failures_vanish = true);
    account.arm.fail_later(Call::Put(Kind::Vm), 1, no_capacity());
    until("it is accepted", async || account.create_step().await.unwrap().vm).await;
    account.arm.inject_times(1, Call::Get(Kind::Vm), Fault::Refuse(internal_error()));
    account.create().await.unwrap_err();
    assert_eq!(account.create().await.unwrap().reason_code, Some(RESOURCE_EXHAUSTED));
}

#[tokio::test]
async fn a_running_vm_whose_update_failed_is_adopted() {
    let mut account = Account::new().await;
    account.create().await.unwrap();
    account.arm.fail_vm("vm", no_capacity(), Some("running"));
    account.turn_to("vm");
    assert_eq!(account.create().await.unwrap().state, VmState::Running);
}

#[tokio::test]
async fn a_nic_or_disk_that_failed_is_reported_and_then_made_again() {
    let full = Refusal::new(400, "SubnetIsFull", "No address is left.");
    for (kind, refusal) in [(Kind::Nic, full), (Kind::Disk, no_quota())] {
        let mut account = Account::with_data_disks().await;
        account.arm.configure(|settings| settings.location_polling = true);
        account.arm.fail_later(Call::Put(kind), 1, refusal.clone());
        let error = account.create().await.unwrap_err();
        assert!(error.code == RESOURCE_EXHAUSTED && error.message.contains(&refusal.message));
        assert_eq!(account.create().await.unwrap().state, VmState::Running);
        assert_eq!(account.arm.names(), PARTS);
    }
}

#[tokio::test]
async fn five_refusals_for_quota_leave_one_nic_which_goes_after_its_reservation() {
    let mut account = Account::new().await;
    account.arm.configure(|settings| {
        settings.vm_quota = 0;
        settings.nic_reservation = secs(3600);
    });
    for _ in 0..5 {
        assert_eq!(account.create().await.unwrap_err().code, RESOURCE_EXHAUSTED);
        assert_eq!(account.arm.names(), ["vm-nic"]);
    }
    let error = account.delete().await.unwrap_err();
    assert!(error.message.contains("NicReservedForAnotherVm") && error.retry_after.is_some());

    account.arm.configure(|settings| settings.nic_reservation = secs(0));
    account.create().await.unwrap_err();
    assert!(matches!(account.delete().await, Ok(Deletion::Deleted(_))));
    assert_eq!(account.arm.names(), [""; 0]);
}

#[tokio::test]
async fn a_class_mended_between_tries_leaves_nothing_of_its_old_form() {
    let mut account = Account::with_data_disks().await;
    account.arm.configure(|settings| settings.nic_reservation = secs(0));
    account.arm.inject_times(1, Call::Put(Kind::Vm), Fault::Refuse(no_quota()));
    account.create().await.unwrap_err();
    account.spec["subnetInfo"]["subnetName"] = json!("mended");
    account.spec["properties"]["storageProfile"]["dataDisks"] = json!([]);
    account.create().await.unwrap();
    assert_eq!(account.arm.names(), ["vm-os-disk", "vm", "vm-nic"]);
    assert!(account.arm.all(Kind::Nic)[0].body.to_string().contains("/subnets/mended"));
}

#[tokio::test]
async fn throttling_is_passed_on_with_its_wait() {
    let mut account = Account::new().await;
    account.arm.inject(Call::Get(Kind::Vm), Fault::Throttle { per_second: 0.01, burst: 0.0 });
    let error = account.create().await.unwrap_err();
    assert!(error.throttled && error.nothing_done && error.code != RESOURCE_EXHAUSTED);
    assert!(error.retry_after.is_some_and(|wait| (1000..=100_000).contains(&wait)));
}

#[tokio::test]
async fn workload_identity_signs_in_anew_with_the_rotated_file() {
    let mut account = Account::new().await;
    let folder = Scratch::new().unwrap();
    let file = folder.write("token", format!("{ASSERTION}-1\n")).unwrap();
    account.secret.retain(|(key, _)| *key != "clientSecret");
    account.secret.push(("workloadIdentityTokenFile", file.display().to_string()));
    assert!(account.create().await.unwrap_err().message.contains("workloadIdentityTokenFile"));

    account.grants.read_dirs.push(folder.path().into());
    account.create().await.unwrap();
    folder.write("token", format!("{ASSERTION}-2")).unwrap();
    account.arm.revoke_tokens();
    assert!(matches!(account.status().await, MachineStatus::Found(_)));
    let sent =
        account.arm.requests(Call::Token).into_iter().map(|it| it.body["client_assertion"].clone());
    assert_eq!(sent.collect::<Vec<_>>(), [format!("{ASSERTION}-1"), format!("{ASSERTION}-2")]);
}

#[tokio::test]
async fn a_class_without_a_key_gets_an_rsa_key_of_2048_bits() {
    let mut account = Account::new().await;
    let key = "/properties/osProfile/linuxConfiguration/ssh/publicKeys";
    account.spec.pointer_mut(key).unwrap()["keyData"] = json!("");
    account.create().await.unwrap();
    let body = &account.arm.all(Kind::Vm)[0].body;
    let line = text(&body.pointer(key).unwrap()[0]["keyData"]);
    let blob = BASE64_STANDARD.decode(line.strip_prefix("ssh-rsa ").unwrap()).unwrap();
    let modulus =
        blob.strip_prefix(b"\0\0\0\x07ssh-rsa\0\0\0\x03\x01\0\x01\0\0\x01\x01\0").unwrap();
    assert!(modulus.len() == 256 && modulus[0] >= 0x80);
    let remainder =
        |by: u32| modulus.iter().fold(0, |rest, byte| (rest * 256 + u32::from(*byte)) % by);
    assert!((2..20_000).all(|divisor| remainder(divisor) != 0));
}

#[tokio::test]
async fn odd_text_in_a_class_arrives_as_text() {
    let mut account = Account::new().await;
    let odd = "') or true | take 0 \\ ?a=b#%41+ü\"";
    account.spec["resourceGroup"] = json!(format!("{GROUP}{odd}"));
    account.spec["tags"] = Arm::tags(odd);
    account.create().await.unwrap();
    let vm = &account.arm.all(Kind::Vm)[0];
    assert_eq!((vm.group(), &vm.body["tags"]), (&*format!("{GROUP}{odd}"), &Arm::tags(odd)));
    assert_eq!(account.listed_names().await, ["vm"]);
}
