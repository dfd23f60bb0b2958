use rootstock_sandbox::types::{Progress, VmState};
use rootstock_tests::gce::{Refusal, backend_error, forbidden, no_capacity, rate_limited};
use rootstock_tests::harness::{Fault, json, secs};

use crate::subject::*;

#[tokio::test]
async fn the_provider_id_comes_with_the_launch_and_done_with_the_running_vm() {
    let mut subject = Subject::new().await;
    subject.spec["networkInterfaces"][0]["disableExternalIP"] = json!(false);
    for _ in 0..2 {
        let step = subject.create_step().await.unwrap();
        let vm = step.vm.unwrap();
        assert_eq!(vm.provider_id, "gce:///garden-test/europe-west1-b/vm");
        assert!(vm.state == VmState::Starting && step.progress != Progress::Done);
    }
    let vm = subject.create().await.unwrap();
    assert_eq!((vm.state, vm.node_name.as_deref()), (VmState::Running, Some("vm")));
    assert_eq!(
        Vec::from_iter(vm.addresses.iter().map(|it| &it.kind)),
        ["InternalIP", "ExternalIP"]
    );
    assert_eq!(subject.gce.requests("instances.insert").len(), 1);
}

#[tokio::test]
async fn a_lost_reply_makes_one_vm_even_if_no_lookup_shows_it_and_the_request_id_is_forgotten() {
    for forgets in [false, true] {
        let mut subject = Subject::new().await;
        subject.gce.inject_times(1, "instances.insert", Fault::LoseReply);
        assert!(!subject.create_step().await.unwrap_err().nothing_done);
        subject.gce.finish_operations();
        if forgets {
            subject.gce.forget_operations();
        }
        subject.gce.inject_times(2, "instances.get", Fault::Lag(secs(60)));
        assert_eq!(subject.create().await.unwrap().state, VmState::Running);
        assert_eq!(subject.gce.launches(), ["vm"]);
        let ids = Vec::from_iter(
            subject
                .gce
                .requests("instances.insert")
                .into_iter()
                .map(|it| it.query["requestId"].clone()),
        );
        assert!(ids.len() == 2 && ids[0] == ids[1], "{ids:?}");
    }
}

#[tokio::test]
async fn a_launch_that_fails_later_is_terminal_with_its_code_also_if_the_state_is_lost() {
    let failed = |status, code| Refusal::new(status, code, "It failed.");
    for (refusal, code) in [
        (no_capacity(), RESOURCE_EXHAUSTED),
        (failed(503, "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS"), RESOURCE_EXHAUSTED),
        (failed(403, "QUOTA_EXCEEDED"), RESOURCE_EXHAUSTED),
        (failed(400, "IP_SPACE_EXHAUSTED_WITH_DETAILS"), RESOURCE_EXHAUSTED),
        (failed(403, "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED"), UNAVAILABLE),
        (failed(403, "RESOURCE_OPERATION_RATE_EXCEEDED"), UNAVAILABLE),
        (failed(503, "INTERNAL_ERROR"), UNAVAILABLE),
        (failed(400, "SERVICE_ACCOUNT_ACCESS_DENIED"), INVALID_ARGUMENT),
    ] {
        let mut subject = Subject::new().await;
        subject.gce.fail_later("instances.insert", refusal.clone());
        for _ in 0..2 {
            let vm = subject.create().await.unwrap();
            assert_eq!((vm.state, vm.reason_code), (VmState::Terminal, Some(code)), "{refusal:?}");
            assert!(vm.reason.unwrap().contains(&refusal.code));
            subject.machine.state = None;
        }
        assert_eq!(
            (subject.gce.requests("instances.insert").len(), subject.gce.paths().len()),
            (1, 0)
        );
    }
}

#[tokio::test]
async fn a_refused_launch_has_its_code_and_says_whether_it_may_have_acted() {
    let mut subject = Subject::new().await;
    let refused = |status, reason| Refusal::new(status, reason, "No.");
    for (refusal, code, throttled) in [
        (refused(403, "quotaExceeded"), RESOURCE_EXHAUSTED, false),
        (rate_limited(), UNAVAILABLE, true),
        (refused(429, "tooManyRequests"), UNAVAILABLE, true),
        (refused(400, "resourceNotReady"), UNAVAILABLE, false),
        (refused(400, "invalid"), INVALID_ARGUMENT, false),
        (forbidden("compute.instances.create"), PERMISSION_DENIED, false),
        (backend_error(), UNAVAILABLE, false),
        (refused(418, "odd"), 13, false),
    ] {
        subject.gce.inject_times(1, "instances.insert", Fault::Refuse(refusal.clone()));
        let error = subject.create_step().await.unwrap_err();
        let expected = (code, throttled, refusal.status < 500);
        assert_eq!((error.code, error.throttled, error.nothing_done), expected, "{error:?}");
        assert!(error.message.contains(&refusal.message), "{error:?}");
    }
    subject.spec["disks"][0]["image"] = json!("projects/images/global/images/missing");
    assert_eq!(subject.create().await.unwrap_err().code, INVALID_ARGUMENT);
    subject.spec["machineType"] = json!("z9-unheard-of");
    assert_eq!(subject.create().await.unwrap_err().code, RESOURCE_EXHAUSTED);
}

#[tokio::test]
async fn a_namesake_is_taken_up_only_if_it_is_this_clusters() {
    let mut subject = Subject::new().await;
    subject.gce.plant("another", "vm");
    let error = subject.create().await.unwrap_err();
    assert_eq!((error.code, error.nothing_done), (ALREADY_EXISTS, true));

    subject.gce.edit("instances/vm", |vm| {
        vm["tags"]["items"] = subject.spec["tags"].clone();
        vm["labels"]["rootstock-dev-cluster"] = json!("another");
    });
    assert_eq!(subject.create().await.unwrap_err().code, ALREADY_EXISTS);

    subject.gce.edit("instances/vm", |vm| vm["labels"] = json!({}));
    assert_eq!(subject.create().await.unwrap().state, VmState::Running);
    assert_eq!(subject.gce.launches(), [""; 0]);
}

#[tokio::test]
async fn a_machine_whose_name_no_vm_can_have_asks_the_cloud_nothing() {
    let mut subject = Subject::new().await;
    for name in ["a.b", "1a", &"a".repeat(64), "a|.*", "a\"", "../b"] {
        subject.machine = machine(name);
        let error = subject.create().await.unwrap_err();
        assert!(
            error.code == INVALID_ARGUMENT && error.message.contains("Machine's name"),
            "{error:?}"
        );
        assert_eq!(subject.statuses(&[machine(name), machine(name)]).await, [Ok(None), Ok(None)]);
        assert_eq!(subject.delete().await, Ok(rootstock_sandbox::types::Deletion::NothingFound));
    }
    assert_eq!(subject.gce.calls().len(), 0);
}
