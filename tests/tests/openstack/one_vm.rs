//! At most one server of a Machine boots, with no idempotency key and no unique name.

use std::time::Duration;

use rootstock_sandbox::types::{Deletion, VmState};
use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::{Fault, json, secs, text, until};
use rootstock_tests::openstack::{NEVER, OpenStack, Refusal};

use crate::tenant::*;

/// Ports then look old enough to be deleted, so the driver's patience protects nothing.
fn age_ports(tenant: &Tenant) {
    tenant.cloud.configure(|settings| settings.clock_lag = secs(120));
}

fn timeout() -> Fault {
    Fault::Refuse(Refusal::new(504, "", "Gateway Timeout"))
}

#[tokio::test]
async fn a_launch_whose_reply_is_lost_is_taken_up() {
    let mut tenant = Tenant::with_volume().await;
    age_ports(&tenant);
    tenant.cloud.configure(|settings| settings.build_time = NEVER);
    tenant.cloud.inject_times(1, "POST /servers", Fault::LoseReply);
    assert!(!tenant.create().await.unwrap_err().nothing_done);
    let vm = tenant.create_step().await.unwrap().vm.unwrap();
    assert_eq!((vm.state, tenant.cloud.counts()), (VmState::Starting, [1; 3]));
    assert_eq!(tenant.cloud.count("POST /servers"), 1);
}

#[tokio::test]
async fn a_young_port_without_a_server_is_waited_for() {
    let mut tenant = Tenant::new().await;
    tenant.cloud.inject_times(1, "POST /servers", timeout());
    assert!(!tenant.create().await.unwrap_err().nothing_done);
    for _ in 0..3 {
        assert_eq!(tenant.create_step().await.unwrap().vm, None);
    }
    assert_eq!((tenant.cloud.counts(), tenant.cloud.count("POST /ports")), ([0, 1, 0], 1));
}

#[tokio::test]
async fn a_launch_that_lands_late_finds_its_port_gone() {
    let tenant = Tenant::new().await;
    age_ports(&tenant);
    tenant.cloud.inject_times(1, "POST /servers", Fault::HangRequest(secs(5)));
    let second = async {
        until("the first hangs", async || tenant.cloud.count("POST /servers") == 1).await;
        tenant.try_create().await.unwrap()
    };
    let (first, second) = tokio::join!(tenant.try_create(), second);
    let servers = tenant.cloud.servers();
    assert_eq!(second.vm.unwrap().provider_id, OpenStack::provider_id(text(&servers[0]["id"])));
    assert_eq!(tenant.cloud.counts(), [1, 1, 0], "{first:?}");
}

#[tokio::test]
async fn a_build_that_no_listing_shows_loses_its_port_and_never_boots() {
    let mut tenant = Tenant::new().await;
    age_ports(&tenant);
    tenant.cloud.configure(|settings| settings.build_time = NEVER);
    let port = tenant.cloud.plant_port(NAME, &tenant.spec);
    let hidden = tenant.cloud.launch_on(&port, NAME, &tenant.spec);
    tenant.cloud.edit_server(&hidden, |server| server.is_cell_down = true);
    let second = server_id(&tenant.create_step().await.unwrap().vm.unwrap());

    tenant.forget();
    tenant.cloud.edit_server(&hidden, |server| server.is_cell_down = false);
    assert_error(&tenant.status().await.unwrap_err(), UNAVAILABLE, "none has the port");
    tenant.cloud.finish_build(&second);
    assert_eq!(server_id(&tenant.vm().await), second);
    tenant.cloud.finish_build(&hidden);
    assert_eq!(server_id(&tenant.create().await.unwrap()), second);
    assert_eq!(Vec::from_iter(tenant.cloud.launched().into_iter().map(|vm| vm.id)), [&*second]);

    // As the sweep would.
    tenant.machine = machine(NAME, Some(&hidden));
    assert_eq!(tenant.vm().await.state, VmState::Terminal);
    tenant.delete().await.unwrap();
    assert_eq!((tenant.cloud.counts(), tenant.cloud.audit.live_count()), ([1, 1, 0], 1));
}

#[tokio::test]
async fn a_port_that_is_bound_while_its_deletion_is_on_the_way_stays() {
    let mut tenant = Tenant::new().await;
    age_ports(&tenant);
    tenant.cloud.configure(|settings| settings.build_time = NEVER);
    tenant.cloud.inject_times(1, "DELETE /ports/ID", Fault::HangRequest(secs(3)));
    tenant.cloud.inject("GET /servers/detail", Fault::Lag(NEVER));
    let port = tenant.cloud.plant_port(NAME, &tenant.spec);
    let first = tenant.cloud.launch_on(&port, NAME, &tenant.spec);
    let binding = async {
        until("the deletion hangs", async || tenant.cloud.count("DELETE /ports/ID") == 1).await;
        tenant.cloud.finish_build(&first);
    };
    assert_eq!(tokio::join!(tenant.try_create(), binding).0.unwrap().vm, None);
    // Under an older policy, this alone saves the port.
    assert_eq!(
        tenant.cloud.requests("DELETE /ports/ID")[0].if_match.as_deref(),
        Some("revision_number=2")
    );
    assert_eq!(server_id(&tenant.create().await.unwrap()), first);
    assert_eq!(tenant.cloud.counts(), [1, 1, 0]);
}

#[tokio::test]
async fn a_running_server_whose_cell_is_down_gets_no_twin() {
    let mut tenant = Tenant::new().await;
    age_ports(&tenant);
    let vm = tenant.cloud.plant(NAME, &tenant.spec);
    tenant.cloud.edit_server(&vm.id, |server| server.is_cell_down = true);
    assert_eq!(tenant.create().await.unwrap_err().code, UNAVAILABLE);
    assert_eq!(tenant.delete().await.unwrap_err().code, UNAVAILABLE);
    assert_eq!(tenant.cloud.counts(), [1, 1, 0]);
}

#[tokio::test]
async fn of_two_calls_at_once_at_most_one_launches() {
    let mut tenant = Tenant::new().await;
    tenant.cloud.inject_times(2, "POST /ports", Fault::HangRequest(Duration::from_millis(1500)));
    let _ = tokio::join!(tenant.try_create(), tenant.try_create());
    assert_eq!(tenant.cloud.count("POST /ports"), 2);
    tenant.bring_up().await;
    assert_eq!((tenant.cloud.launched().len(), tenant.cloud.counts()), (1, [1, 1, 0]));
}

#[tokio::test]
async fn a_port_that_was_never_launched_on_costs_no_wait() {
    for (call, times) in [("POST /ports", 1), ("PUT /ports/ID/tags", 2)] {
        let mut tenant = Tenant::new().await;
        tenant.cloud.inject_times(times, call, Fault::LoseReply);
        tenant.cloud.inject_times(times - 1, "DELETE /ports/ID", timeout());
        assert!(!tenant.create_step().await.unwrap_err().nothing_done);
        assert_eq!(tenant.cloud.counts(), [0, 1, 0]);
        assert!(tenant.create_step().await.unwrap().vm.is_some());
        assert_eq!(tenant.cloud.counts(), [1, 1, 0]);
    }
}

#[tokio::test]
async fn an_edit_of_the_ownership_keys_does_not_hide_the_launch() {
    let mut tenant = Tenant::new().await;
    let id = tenant.bring_up().await;
    tenant.forget();
    tenant.spec = OpenStack::provider_spec("renamed");
    assert_eq!(server_id(&tenant.create().await.unwrap()), id);
}

#[tokio::test]
async fn another_clusters_namesake_is_neither_taken_nor_touched() {
    for (cluster, mark) in [("another", "theirmark"), (CLUSTER, "theirmark")] {
        let mut tenant = Tenant::with_volume().await;
        age_ports(&tenant);
        let theirs = tenant.bring_up().await;
        tenant.forget();
        tenant.mark = mark;
        tenant.set(json!({"tags": OpenStack::provider_spec(cluster)["spec"]["tags"]}));
        assert_eq!(tenant.status().await.unwrap(), None);
        assert_eq!(tenant.delete().await.unwrap(), Deletion::NothingFound);
        assert_ne!(tenant.bring_up().await, theirs);
        tenant.forget();
        tenant.delete().await.unwrap();
        assert_eq!(tenant.cloud.counts(), [1; 3]);
        assert_eq!(tenant.cloud.servers()[0]["id"], theirs);
    }
}

#[tokio::test]
async fn namesakes_that_each_have_a_port_are_reported_and_all_deleted() {
    let mut tenant = Tenant::new().await;
    let twins = [(); 2].map(|()| tenant.cloud.plant(NAME, &tenant.spec));
    let error = tenant.status().await.unwrap_err();
    assert_eq!((error.code, error.provider_ids.len()), (OUT_OF_RANGE, twins.len()));
    let Ok(Deletion::Deleted(ids)) = tenant.delete().await else { panic!("not deleted") };
    assert_eq!((ids.len(), tenant.cloud.counts()), (2, [0; 3]));
}

#[tokio::test]
async fn a_volume_is_used_only_by_the_machine_and_class_that_it_was_made_for() {
    let mut tenant = Tenant::with_volume().await;
    let used = tenant.cloud.plant_volume(NAME, &tenant.spec);
    tenant.set(json!({"keyName": "wrong"}));
    tenant.create().await.unwrap_err();
    let first = tenant.cloud.volumes().remove(0);
    assert_ne!(first["id"], used);

    tenant.create().await.unwrap_err();
    assert_eq!(tenant.cloud.count("POST /volumes"), 1);
    tenant.set(json!({"keyName": "key", "rootDiskSize": 80}));
    tenant.bring_up().await;
    assert_eq!(Vec::from_iter(tenant.cloud.volumes().iter().map(|it| it["size"].clone())), [80]);
}
