//! A deletion leaves nothing of its Machine, and touches nothing else.

use rootstock_sandbox::types::Deletion;
use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::{Fault, json, text, until};
use rootstock_tests::openstack::{NEVER, OTHER_PROJECT, OpenStack, Refusal};

use crate::tenant::*;

fn deleted(id: &str) -> Deletion {
    Deletion::Deleted(vec![OpenStack::provider_id(id)])
}

#[tokio::test]
async fn all_goes_whatever_the_class_says_by_now() {
    let mut tenant = Tenant::with_volume().await;
    let id = tenant.cloud.plant(NAME, &tenant.spec).id;
    tenant.machine = machine(NAME, Some(&id));
    tenant.spec = json!({"spec": {"region": "north", "tags": 7, "rootDiskSize": "large"}});
    assert_eq!(tenant.delete().await.unwrap(), deleted(&id));
    assert_eq!(tenant.cloud.counts(), [0; 3]);
}

#[tokio::test]
async fn an_orphan_takes_its_own_parts_and_not_those_of_its_namesake_even_without_state() {
    let mut tenant = Tenant::with_volume().await;
    let orphan = tenant.cloud.plant(NAME, &tenant.spec).id;
    tenant.cloud.configure(|settings| settings.build_time = NEVER);
    let port = tenant.cloud.plant_port(NAME, &tenant.spec);
    let building = tenant.cloud.launch_on(&port, NAME, &tenant.spec);
    until("delete ends", async || {
        tenant.machine = machine(NAME, Some(&orphan));
        !matches!(tenant.delete_step().await.unwrap(), Deletion::Again(_))
    })
    .await;
    tenant.cloud.finish_build(&building);
    assert_eq!((tenant.cloud.counts(), tenant.cloud.loose_parts()), ([1; 3], vec![]));
}

#[tokio::test]
async fn parts_go_where_no_server_was_ever_made() {
    let mut tenant = Tenant::with_volume().await;
    tenant.cloud.inject("POST /servers", Fault::Refuse(Refusal::new(502, "", "Bad Gateway")));
    tenant.create().await.unwrap_err();
    assert_eq!(tenant.cloud.counts(), [0, 1, 1]);
    tenant.forget();
    tenant.set(json!({"rootDiskType": null}));
    assert!(matches!(tenant.delete().await, Ok(Deletion::Deleted(_))));
    assert_eq!(tenant.cloud.counts(), [0; 3]);
}

#[tokio::test]
async fn parts_go_that_a_vanished_server_still_holds() {
    let mut tenant = Tenant::with_volume().await;
    let id = tenant.bring_up().await;
    tenant.cloud.reclaim(&tenant.cloud.audit.live()[0]);
    let bound = json!({"device_id": id, "device_owner": "compute:nova"});
    tenant.cloud.edit_port(text(&tenant.cloud.ports()[0]["id"]), bound);
    tenant.cloud.reserve_volume(text(&tenant.cloud.volumes()[0]["id"]), &id);
    assert_eq!(tenant.delete().await.unwrap(), deleted(&id));
    assert_eq!(tenant.cloud.counts(), [0; 3]);
}

#[tokio::test]
async fn what_others_hold_or_made_is_spared() {
    let mut tenant = Tenant::with_volume().await;
    let id = tenant.bring_up().await;
    let rescuer = tenant.cloud.plant("rescuer", &OpenStack::provider_spec("another")).id;
    let workloads = tenant.cloud.plant_volume("pv-1", &tenant.spec);
    let borrowed = tenant.cloud.plant_volume(NAME, &tenant.spec);
    tenant.cloud.reserve_volume(&workloads, &id);
    tenant.cloud.reserve_volume(&borrowed, &rescuer);
    tenant.cloud.plant_volume(NAME, &json!({"spec": {"tags": {}}}));
    tenant.cloud.plant_port(NAME, &OpenStack::provider_spec("another"));
    let balancers = tenant.cloud.plant_port(NAME, &tenant.spec);
    tenant.cloud.edit_port(&balancers, json!({"device_id": "lb-1", "device_owner": "Octavia"}));
    let guests = tenant.cloud.plant_port(NAME, &tenant.spec);
    let bound =
        json!({"project_id": "guest", "device_id": "unseen", "device_owner": "compute:nova"});
    tenant.cloud.edit_port(&guests, bound);
    assert_eq!(tenant.delete().await.unwrap(), deleted(&id));
    assert_eq!(tenant.cloud.counts(), [1, 4, 3]);
}

#[tokio::test]
async fn a_server_that_the_cloud_keeps_restorable_is_deleted_for_good() {
    let mut tenant = Tenant::with_volume().await;
    tenant.cloud.configure(|settings| settings.soft_delete = true);
    let id = tenant.bring_up().await;
    assert_eq!(tenant.delete().await.unwrap(), deleted(&id));
    assert_eq!(tenant.cloud.counts(), [0; 3]);
}

#[tokio::test]
async fn a_locked_server_keeps_its_parts() {
    let mut tenant = Tenant::with_volume().await;
    let id = tenant.bring_up().await;
    tenant.cloud.edit_server(&id, |server| server.is_locked = true);
    assert_error(&tenant.delete().await.unwrap_err(), FAILED_PRECONDITION, "is locked");
    assert_eq!((tenant.cloud.counts(), tenant.cloud.loose_parts()), ([1; 3], vec![]));
}

#[tokio::test]
async fn cinder_holds_up_only_those_who_have_a_volume() {
    for mut tenant in [Tenant::new().await, Tenant::with_volume().await] {
        tenant.bring_up().await;
        let has_volume = !tenant.cloud.volumes().is_empty();
        tenant.set(json!({"rootDiskType": null}));
        tenant.cloud.inject("GET /volumes/detail", Fault::Refuse(Refusal::new(503, "", "down")));
        assert_eq!(tenant.delete().await.is_err(), has_volume);
    }
    let mut tenant = Tenant::new().await;
    tenant.cloud.remove_cinder_from_catalog();
    let id = tenant.bring_up().await;
    assert_eq!(tenant.list().await.unwrap().len(), 1);
    assert_eq!(tenant.delete().await.unwrap(), deleted(&id));
}

#[tokio::test]
async fn absence_does_not_count_in_another_project_or_region() {
    let mut tenant = Tenant::new().await;
    let id = tenant.bring_up().await;
    tenant.set_secret(&[("tenantName", OTHER_PROJECT)]);
    assert_error(&tenant.status().await.unwrap_err(), FAILED_PRECONDITION, "another project");
    for _ in 0..2 {
        assert_error(&tenant.delete().await.unwrap_err(), FAILED_PRECONDITION, "another project");
    }
    tenant.machine.state = None;
    tenant.machine.provider_id = Some(format!("openstack:///east/{id}"));
    assert_error(&tenant.delete().await.unwrap_err(), FAILED_PRECONDITION, "is in east");
}
