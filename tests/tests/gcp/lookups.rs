//! Status and the listing.

use rootstock_sandbox::types::{Machine, VmState};
use rootstock_tests::gce::{Gce, backend_error, forbidden, rate_limited, stamp};
use rootstock_tests::harness::{Fault, json, secs};

use crate::subject::*;

/// Of planted VMs.
fn machines(subject: &Subject, names: impl Iterator<Item = String>) -> Vec<Machine> {
    let plant = |name: String| Machine {
        provider_id: Some(subject.gce.plant(CLUSTER, &name)),
        ..machine(&name)
    };
    names.map(plant).collect()
}

async fn state(subject: &Subject) -> VmState {
    subject.status().await.unwrap().unwrap().state
}

#[tokio::test]
async fn no_status_is_terminal() {
    let subject = Subject::launched().await;
    for (statuses, expected) in [
        ("PENDING PROVISIONING STAGING", VmState::Starting),
        ("RUNNING REPAIRING", VmState::Running),
        (
            "PENDING_STOP STOPPING STOPPED TERMINATED SUSPENDING SUSPENDED DEPROVISIONING",
            VmState::Stopped,
        ),
    ] {
        for status in statuses.split(' ') {
            subject.gce.set_status("vm", status);
            assert_eq!(
                [state(&subject).await, subject.list().await.unwrap()[0].state],
                [expected; 2],
                "{status}"
            );
        }
    }
    assert_eq!(subject.gce.count("zoneOperations.list"), 0);
}

#[tokio::test]
async fn a_preempted_vm_is_terminal_and_one_that_a_person_stopped_is_not() {
    let mut subject = Subject::new().await;
    subject.spec["scheduling"] = json!({"preemptible": true, "onHostMaintenance": "TERMINATE"});
    subject.create().await.unwrap();
    subject.gce.set_status("vm", "TERMINATED");
    assert_eq!(state(&subject).await, VmState::Stopped);

    subject.gce.preempt("vm");
    let vm = subject.status().await.unwrap().unwrap();
    assert_eq!((vm.state, vm.reason.as_deref()), (VmState::Terminal, Some("it was preempted")));

    for refusal in [forbidden("compute.zoneOperations.list"), backend_error()] {
        subject.gce.inject_times(1, "zoneOperations.list", Fault::Refuse(refusal));
        assert_eq!(state(&subject).await, VmState::Stopped);
    }

    let restarted = json!(stamp(jiff::Timestamp::now() + secs(60)));
    subject.gce.edit("instances/vm", |vm| vm["lastStartTimestamp"] = restarted);
    assert_eq!(state(&subject).await, VmState::Stopped);

    subject.delete().await.unwrap();
    subject.machine = machine("vm");
    subject.gce.plant(CLUSTER, "vm");
    subject.gce.edit("instances/vm", |vm| vm["scheduling"]["preemptible"] = json!(true));
    subject.gce.set_status("vm", "TERMINATED");
    assert_eq!(state(&subject).await, VmState::Stopped, "an earlier namesake was preempted");
}

#[tokio::test]
async fn a_batch_takes_one_request_and_one_more_if_all_were_preempted() {
    let subject = Subject::new().await;
    let names = (0..200)
        .map(|number| format!("shoot--a-long-project--a-cluster-worker-z1-5f7d8-{number:05x}"));
    let machines = machines(&subject, names);
    for machine in &machines {
        let vm = format!("instances/{}", machine.name);
        subject.gce.edit(&vm, |vm| vm["scheduling"]["preemptible"] = json!(true));
        subject.gce.preempt(&machine.name);
    }
    for (machine, vm) in machines.iter().zip(subject.statuses(&machines).await) {
        let vm = vm.unwrap().unwrap();
        assert_eq!(
            (Some(vm.provider_id), vm.state),
            (machine.provider_id.clone(), VmState::Terminal)
        );
    }
    let counts =
        ["instances.list", "instances.get", "zoneOperations.list"].map(|it| subject.gce.count(it));
    assert_eq!(counts, [1, 0, 1]);
}

#[tokio::test]
async fn long_names_that_share_nothing_are_split_to_fit_a_filter() {
    let subject = Subject::new().await;
    let machines =
        machines(&subject, (0..200).map(|number| format!("m{number:03}{}", "x".repeat(59))));
    assert!(subject.statuses(&machines).await.iter().all(|vm| matches!(vm, Ok(Some(_)))));
    assert_eq!(["instances.list", "instances.get"].map(|it| subject.gce.count(it)), [4, 0]);
}

#[tokio::test]
async fn each_miss_is_confirmed_and_a_bad_machine_spoils_only_its_own_answer() {
    let subject = Subject::launched().await;
    subject.gce.plant("another", "foreign");
    subject.gce.inject("instances.list", Fault::Lag(secs(60)));
    let with_id = |id: &str| Machine { provider_id: Some(id.into()), ..machine("m") };
    let asked = [
        machine("vm"),
        machine("foreign"),
        machine("none"),
        with_id("gce:///garden-test/europe-west1-b/foreign"),
        with_id("gce:///garden-test/europe-west1-c/vm"),
        with_id("gce:///no-such-project/europe-west1-b/vm"),
        with_id("gce:///garden-test/europe-west1-b/v.*"),
        with_id("aws:///eu-west-1/i-1"),
    ];
    let answers = subject.statuses(&asked).await.into_iter();
    let found = Vec::from_iter(
        answers.map(|answer| answer.map(|vm| vm.is_some()).map_err(|error| error.code)),
    );
    let invalid = Err(INVALID_ARGUMENT);
    assert_eq!(
        found,
        [Ok(true), Ok(false), Ok(false), Ok(true), Ok(false), Err(13), invalid, invalid]
    );
}

#[tokio::test]
async fn a_403_for_the_rate_is_throttling_until_the_next_minute_and_ends_the_batch() {
    let subject = Subject::new().await;
    subject.gce.inject("instances.get", Fault::Refuse(rate_limited()));
    for answer in subject.statuses(&["a", "b", "c"].map(machine)).await {
        let error = answer.unwrap_err();
        assert!(
            error.throttled && (1000..=60_000).contains(&error.retry_after.unwrap()),
            "{error:?}"
        );
    }
    assert_eq!(subject.gce.count("instances.get"), 1);
}

#[tokio::test]
async fn the_listing_has_every_page_and_only_vms_with_all_the_tags() {
    let mut subject = Subject::launched().await;
    subject.gce.configure(|settings| settings.page_size = 2);
    for (cluster, name) in [("garden-2", "a"), (CLUSTER, "b"), ("gar", "c"), (CLUSTER, "x")] {
        subject.gce.plant(cluster, name);
    }
    subject
        .gce
        .edit("instances/x", |vm| vm["tags"]["items"][2] = json!("kubernetes-io-role-bastion"));
    let listed = subject.list().await.unwrap();
    let marks = Vec::from_iter(
        listed.iter().map(|it| (&*it.machine_name, it.extensions.first().map(|it| &*it.1))),
    );
    assert_eq!(marks, [("b", None), ("vm", Some(MARK))]);
    assert!(listed.iter().all(|it| it.created_at.is_some()));

    subject.spec["tags"][0] = Gce::tags("second")[1].take();
    assert_eq!(subject.listed_names().await, [""; 0]);
    subject.spec["tags"] = json!(["kubernetes-io-role-node"]);
    assert_eq!(subject.list().await.unwrap_err().code, INVALID_ARGUMENT);
}

#[tokio::test]
async fn a_loose_disk_does_not_put_a_vm_of_other_tags_on_the_list() {
    let subject = Subject::launched().await;
    subject.gce.edit("instances/vm", |vm| vm["tags"] = json!({}));
    subject.gce.edit("disks/vm-1", |disk| disk["users"] = json!([]));
    assert_eq!(subject.listed_names().await, [""; 0]);
}

#[tokio::test]
async fn no_read_asks_for_a_vms_user_data() {
    let subject = Subject::launched().await;
    subject.statuses(&["vm", "other"].map(machine)).await;
    subject.list().await.unwrap();
    let reads = ["instances.get", "instances.list"].map(|method| subject.gce.requests(method));
    assert!(reads.iter().all(|requests| requests.len() >= 2));
    assert!(reads.iter().flatten().all(|it| !it.query["fields"].contains("metadata")));
}

#[tokio::test]
async fn volumes_are_those_of_the_csi_driver_and_of_the_one_in_tree() {
    let subject = Subject::new().await;
    let volumes = [
        json!({"csi": {"driver": "pd.csi.storage.gke.io", "volumeHandle": "projects/p/zones/z/disks/d"}}),
        json!({"gcePersistentDisk": {"pdName": "old"}}),
        json!({"csi": {"driver": "pd.csi.storage.gke.io", "volumeHandle": ""}}),
        json!({"csi": {"driver": "filestore.csi.storage.gke.io", "volumeHandle": "share"}}),
    ];
    let ids =
        subject.call().get_volume_ids(&subject.class(), &volumes.map(|it| it.to_string())).await;
    assert_eq!(
        ids.unwrap(),
        [Some("projects/p/zones/z/disks/d".into()), Some("old".into()), None, None]
    );
}
