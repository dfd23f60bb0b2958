//! Notices, drift and the labels of live VMs.

use jiff::Timestamp;
use rootstock_tests::gce::{Refusal, forbidden, stamp};
use rootstock_tests::harness::{Fault, Value, json, secs};

use crate::fields::whole_class;
use crate::subject::*;

async fn reported(subject: &Subject, key: &str) -> Vec<String> {
    let extensions = subject.status().await.unwrap().unwrap().extensions.into_iter();
    extensions.filter(|(other, _)| other == key).map(|(_, value)| value).collect()
}

#[tokio::test]
async fn maintenance_is_a_notice_if_it_stops_the_vm_unless_a_new_vm_meets_a_planned_one() {
    let subject = Subject::launched().await;
    let notice = "maintenance of its host from 2030-01-08T00:00:00Z, FAILURE_GPU";
    for (policy, kind, status, hours, expected) in [
        ("TERMINATE", "SCHEDULED", "PENDING", 25, vec![notice]),
        ("TERMINATE", "UNSCHEDULED", "PENDING", 1, vec![notice]),
        ("TERMINATE", "SCHEDULED", "PENDING", 1, vec![]),
        ("TERMINATE", "UNKNOWN_TYPE", "UNKNOWN", 25, vec![]),
        ("MIGRATE", "UNSCHEDULED", "PENDING", 25, vec![]),
    ] {
        subject.gce.edit("instances/vm", |vm| {
            vm["creationTimestamp"] = json!(stamp(Timestamp::now() - secs(hours * 3600)));
            vm["scheduling"]["onHostMaintenance"] = json!(policy);
            vm["resourceStatus"]["upcomingMaintenance"] = json!({
                "type": kind,
                "maintenanceStatus": status,
                "windowStartTime": "2030-01-08T00:00:00Z",
                "maintenanceReasons": ["FAILURE_GPU"],
            });
        });
        assert_eq!(reported(&subject, "notice").await, expected, "{policy} {kind} {hours}");
    }
}

#[tokio::test]
async fn each_field_that_a_vm_shows_is_compared_and_what_others_add_is_no_drift() {
    let mut subject = Subject::new().await;
    subject.spec = whole_class();
    subject.spec["scheduling"]["preemptible"] = json!(false);
    subject.create().await.unwrap();
    subject.gce.edit("instances/vm", |vm| {
        vm["tags"]["items"].as_array_mut().unwrap().push(json!("firewall"));
        vm["disks"]
            .as_array_mut()
            .unwrap()
            .push(json!({"source": "disks/pv-1", "diskSizeGb": "1"}));
    });
    subject.spec["disks"].as_array_mut().unwrap().push(json!({"sizeGb": 99}));
    assert_eq!(reported(&subject, "drift").await, [""; 0]);

    let class = subject.spec.clone();
    for (pointer, value, field) in [
        ("/zone", json!("europe-west1-c"), "zone"),
        ("/machineType", json!("n2-standard-4"), "machineType"),
        ("/minCpuPlatform", json!("AMD Milan"), "minCpuPlatform"),
        ("/canIpForward", json!(false), "canIpForward"),
        ("/tags/0", json!("new"), "tags"),
        ("/scheduling/preemptible", json!(true), "scheduling.preemptible"),
        ("/scheduling/automaticRestart", json!(true), "scheduling.automaticRestart"),
        ("/scheduling/onHostMaintenance", json!("MIGRATE"), "scheduling.onHostMaintenance"),
        ("/serviceAccounts/0/email", json!("other@example.test"), "serviceAccounts[0].email"),
        ("/gpu/acceleratorType", json!("nvidia-l4"), "gpu.acceleratorType"),
        ("/gpu/count", json!(4), "gpu.count"),
        ("/networkInterfaces/0/network", json!("other"), "networkInterfaces[0].network"),
        ("/networkInterfaces/0/subnetwork", json!("other"), "networkInterfaces[0].subnetwork"),
        ("/disks/0/sizeGb", json!(51), "disks[0].sizeGb"),
    ] {
        subject.spec = class.clone();
        *subject.spec.pointer_mut(pointer).unwrap() = value;
        assert_eq!(reported(&subject, "drift").await, [field]);
    }

    subject.spec = class;
    subject.spec["machineType"] = json!("n1-custom-4-8192");
    subject.gce.edit("instances/vm", |vm| vm["machineType"] = json!("machineTypes/custom-4-8192"));
    assert_eq!(reported(&subject, "drift").await, [""; 0]);
}

#[tokio::test]
async fn the_vm_and_each_disk_get_their_own_labels_and_all_others_stay() {
    let mut subject = Subject::launched().await;
    subject.gce.plant_disk("pv-1", json!({"labels": {"name": "theirs"}}));
    subject.gce.edit("instances/vm", |vm| {
        vm["labels"]["backup"] = json!("theirs");
        vm["disks"].as_array_mut().unwrap().push(json!({"source": "disks/pv-1"}));
    });
    let labels = |subject: &Subject| {
        ["instances/vm", "disks/vm", "disks/vm-1", "disks/pv-1"]
            .map(|it| subject.gce.get(it)["labels"].take())
    };
    let mut expected = labels(&subject);
    let remove = |labels: &mut Value, key: &str| drop(labels.as_object_mut().unwrap().remove(key));

    subject.spec["labels"] = json!({"k8s-cluster-name": CLUSTER, "team": ""});
    subject.spec["disks"][0]["labels"] = json!({"name": "renamed"});
    subject.spec["disks"][1]["labels"] = json!({});
    subject.spec["disks"].as_array_mut().unwrap().push(json!({"labels": {"name": "ours"}}));
    let dropped = [
        "name",
        "disks[1].labels.k8s-cluster-name",
        "rootstock-dev-cluster",
        "disks[0].labels.rootstock-dev-vm",
    ];
    subject.set_labels(&dropped).await.unwrap();

    remove(&mut expected[0], "name");
    expected[0]["team"] = json!("");
    expected[1]["name"] = json!("renamed");
    remove(&mut expected[2], "k8s-cluster-name");
    assert_eq!(labels(&subject), expected);
    subject.set_labels(&dropped).await.unwrap();
    assert_eq!(["instances.setLabels", "disks.setLabels"].map(|it| subject.gce.count(it)), [1, 2]);
}

#[tokio::test]
async fn a_change_that_races_another_is_repeated_and_one_that_fails_says_why() {
    let mut subject = Subject::launched().await;
    subject.spec["labels"]["team"] = json!("Blue");
    assert!(
        subject.set_labels(&[]).await.unwrap_err().message.starts_with("providerSpec.labels[team]")
    );

    subject.spec["labels"]["team"] = json!("blue");
    subject.gce.inject_times(
        1,
        "instances.setLabels",
        Fault::Refuse(forbidden("compute.instances.setLabels")),
    );
    assert!(
        subject.set_labels(&[]).await.unwrap_err().message.contains("compute.instances.setLabels")
    );
    subject
        .gce
        .fail_later("instances.setLabels", Refusal::new(503, "INTERNAL_ERROR", "Try again."));
    assert_eq!(subject.set_labels(&[]).await.unwrap_err().code, UNAVAILABLE);

    subject.gce.fail_later("instances.setLabels", Refusal::new(412, "CONDITION_NOT_MET", "Stale."));
    subject.gce.inject_times(
        1,
        "instances.setLabels",
        Fault::Refuse(Refusal::new(412, "conditionNotMet", "Stale.")),
    );
    subject.set_labels(&[]).await.unwrap();
    assert_eq!(subject.gce.get("instances/vm")["labels"]["team"], "blue");
}
