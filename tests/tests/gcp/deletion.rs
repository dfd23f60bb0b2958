use rootstock_sandbox::types::Deletion::{self, Again, Deleted, NothingFound};
use rootstock_tests::gce::{Refusal, forbidden, no_capacity};
use rootstock_tests::harness::{Fault, Value, json, secs};

use crate::subject::*;

const WHOLE: [&str; 3] = ["disks/vm", "disks/vm-1", "instances/vm"];

fn deleted() -> Deletion {
    Deleted(vec!["gce:///garden-test/europe-west1-b/vm".into()])
}

#[tokio::test]
async fn one_request_is_sent_and_followed_to_its_end_with_or_without_state() {
    for keeps_state in [true, false] {
        let mut subject = Subject::launched().await;
        for _ in 0..3 {
            assert!(matches!(subject.delete_step().await, Ok(Again(_))));
            subject.machine.state.take_if(|_| !keeps_state);
        }
        subject.gce.finish_operations();
        assert_eq!(subject.delete_step().await, Ok(deleted()));
        assert_eq!(
            (subject.gce.requests("instances.delete").len(), subject.gce.paths().len()),
            (1, 0)
        );
    }
}

#[tokio::test]
async fn a_deletion_whose_reply_was_lost_is_not_sent_again_while_the_vm_still_runs() {
    let mut subject = Subject::launched().await;
    subject.gce.inject_times(1, "instances.delete", Fault::LoseReply);
    assert!(!subject.delete_step().await.unwrap_err().nothing_done);
    subject.gce.set_status("vm", "RUNNING");
    assert_eq!(subject.delete().await, Ok(deleted()));
    assert_eq!(subject.gce.requests("instances.delete").len(), 1);
}

#[tokio::test]
async fn an_operation_that_has_been_forgotten_holds_nothing_up() {
    let mut subject = Subject::new().await;
    subject.create_step().await.unwrap();
    subject.gce.finish_operations();
    subject.gce.forget_operations();
    subject.create().await.unwrap();
    subject.delete_step().await.unwrap();
    subject.gce.finish_operations();
    subject.gce.inject("zoneOperations.get", Fault::Refuse(Refusal::new(404, "gone", "Gone.")));
    assert_eq!(subject.delete_step().await, Ok(deleted()));
}

#[tokio::test]
async fn a_deletion_that_is_refused_or_fails_says_why_and_is_tried_anew() {
    let mut subject = Subject::launched().await;
    subject.gce.edit("instances/vm", |vm| vm["deletionProtection"] = json!(true));
    assert!(subject.delete().await.unwrap_err().message.contains("protected against deletion"));
    subject.gce.edit("instances/vm", |vm| vm["deletionProtection"] = json!(false));

    subject.gce.fail_later("instances.delete", Refusal::new(503, "INTERNAL_ERROR", "Try again."));
    assert_eq!(subject.delete().await.unwrap_err().code, UNAVAILABLE);
    assert_eq!(subject.gce.paths(), WHOLE);
    assert_eq!(subject.delete().await, Ok(deleted()));
}

#[tokio::test]
async fn a_vm_that_is_not_shown_yet_is_not_taken_for_deleted() {
    let mut subject = Subject::new().await;
    subject.create_step().await.unwrap();
    subject.gce.inject("instances.get", Fault::Lag(secs(60)));
    assert!(matches!(subject.delete_step().await, Ok(Again(_))));
    subject.gce.finish_operations();
    assert!(matches!(subject.delete_step().await, Ok(Again(_))), "its disks still have a user");

    subject.gce.inject("disks.list", Fault::Lag(secs(60)));
    assert_eq!(subject.delete_step().await, Ok(NothingFound));
    subject.gce.mend();
    assert_eq!((subject.delete().await, subject.gce.paths().len()), (Ok(deleted()), 0));
}

#[tokio::test]
async fn the_disks_of_a_vm_that_never_came_to_be_go_by_id_and_by_name() {
    for keeps_id in [true, false] {
        let mut subject = Subject::new().await;
        subject.gce.configure(|settings| settings.failures_leave_disks = true);
        subject.gce.fail_later("instances.insert", no_capacity());
        subject.create().await.unwrap();
        subject.gce.forget_operations();
        assert_eq!(subject.gce.paths(), WHOLE[..2]);
        assert_eq!(subject.listed_names().await, ["vm"]);
        if !keeps_id {
            subject.machine = machine("vm");
        }
        assert_eq!((subject.delete().await, subject.gce.paths().len()), (Ok(deleted()), 0));
    }
}

#[tokio::test]
async fn a_long_name_does_not_hide_its_disks() {
    let (mut subject, name) = (Subject::new().await, "a".repeat(63));
    subject.machine = machine(&name);
    subject.create().await.unwrap();
    subject.gce.delete_but_for_disks(&name);
    assert_eq!(subject.gce.paths().len(), 2);
    subject.delete().await.unwrap();
    assert_eq!(subject.gce.paths(), [""; 0]);
}

#[tokio::test]
async fn disks_stay_that_the_class_keeps_or_that_are_not_the_vms() {
    let mut subject = Subject::new().await;
    subject.spec["disks"][1]["autoDelete"] = json!(false);
    subject.create().await.unwrap();
    let labels = subject.gce.get("disks/vm")["labels"].take();
    let disk =
        |labels: &Value, users: Value| json!({"status": "READY", "labels": labels, "users": users});
    subject.gce.plant_disk("clone", disk(&labels, json!([])));
    subject.gce.plant_disk("vm-2", disk(&labels, json!(["zones/z/instances/rescue"])));
    subject.gce.plant_disk("vm-3", disk(&json!({}), json!([])));

    assert_eq!(subject.delete().await, Ok(deleted()));
    assert_eq!(subject.gce.paths(), ["disks/clone", "disks/vm-1", "disks/vm-2", "disks/vm-3"]);
    assert_eq!(subject.listed_names().await, [""; 0]);
}

#[tokio::test]
async fn another_clusters_vm_and_leftovers_of_the_same_name_are_spared() {
    let mut subject = Subject::launched().await;
    subject.spec["tags"] = rootstock_tests::gce::Gce::tags("another");
    subject.machine = machine("vm");
    subject.machine.idempotency_key = machine("its twin").idempotency_key;
    assert_eq!(
        (subject.delete().await, subject.gce.paths()),
        (Ok(NothingFound), WHOLE.map(String::from).into())
    );
    subject.gce.delete_but_for_disks("vm");
    assert_eq!((subject.delete().await, subject.gce.paths().len()), (Ok(NothingFound), 2));
}

#[tokio::test]
async fn a_vm_whose_tags_were_edited_goes_by_its_id_or_by_the_record_of_its_launch() {
    for keeps_id in [true, false] {
        let mut subject = Subject::launched().await;
        subject.gce.edit("instances/vm", |vm| vm["tags"] = json!({}));
        subject.machine.state = None;
        match keeps_id {
            true => subject.gce.forget_operations(),
            false => subject.machine.provider_id = None,
        }
        assert_eq!((subject.delete().await, subject.gce.paths().len()), (Ok(deleted()), 0));
    }
}

#[tokio::test]
async fn a_strangers_vm_that_has_since_taken_the_name_is_neither_shown_nor_deleted() {
    let mut subject = Subject::new().await;
    subject.gce.fail_later("instances.insert", no_capacity());
    subject.create().await.unwrap();
    subject.gce.plant("another", "vm");
    assert_eq!(subject.status().await, Ok(None));
    for _ in 0..2 {
        assert_eq!(subject.delete().await, Ok(NothingFound));
        subject.machine.state = None;
    }
    assert_eq!(subject.gce.paths(), WHOLE);
}

#[tokio::test]
async fn the_provider_id_outweighs_a_class_that_has_moved_or_is_broken() {
    let mut subject = Subject::launched().await;
    subject.spec = json!({"zone": "europe-west1-c", "disks": 7, "tags": "none"});
    subject.set_secret("projectID", Some("another-project"));
    subject.machine.provider_id = Some("gce://garden-test/europe-west1-b/vm".into());
    assert!(subject.status().await.unwrap().is_some());
    assert!(matches!(subject.delete().await, Ok(Deleted(_))));
    assert_eq!(subject.gce.paths(), [""; 0]);
}

#[tokio::test]
async fn credentials_with_only_upstreams_rights_still_delete_and_list() {
    let mut subject = Subject::launched().await;
    for method in ["disks.list", "zoneOperations.list"] {
        subject.gce.inject(method, Fault::Refuse(forbidden(method)));
    }
    assert_eq!(subject.listed_names().await, ["vm"]);
    assert_eq!((subject.delete().await, subject.gce.paths().len()), (Ok(deleted()), 0));
}
