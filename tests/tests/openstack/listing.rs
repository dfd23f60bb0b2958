//! What the sweep is shown, and that deleting all of it leaves nothing.

use rootstock_devcluster::simulator::Call;
use rootstock_sandbox::types::{Machine, VmState};
use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::{Fault, json, until};
use rootstock_tests::openstack::{NEVER, OpenStack, Refusal};

use crate::tenant::*;

async fn listed(tenant: &Tenant) -> Vec<(String, VmState)> {
    let entries = tenant.list().await.unwrap().into_iter();
    let mut entries = Vec::from_iter(entries.map(|it| (it.machine_name, it.state)));
    entries.sort_by(|one, other| one.0.cmp(&other.0));
    entries
}

async fn sweep(tenant: &mut Tenant, state: VmState) {
    for entry in tenant.list().await.unwrap().into_iter().filter(|entry| entry.state == state) {
        assert!(entry.created_at.is_some());
        let (name, provider_id) = (entry.machine_name, Some(entry.provider_id));
        tenant.machine = Machine { name, provider_id, ..Machine::default() };
        tenant.delete().await.unwrap();
    }
}

#[tokio::test]
async fn leftovers_are_listed_once_a_name_and_can_be_deleted_as_listed() {
    let mut tenant = Tenant::with_volume().await;
    let (spec, foreign) = (tenant.spec.clone(), OpenStack::provider_spec("another"));
    tenant.cloud.configure(|settings| settings.page_size = 2);
    tenant.cloud.plant("a-whole", &spec);
    tenant.cloud.reclaim(&tenant.cloud.plant("b-both", &spec));
    tenant.cloud.plant_port("c-port", &spec);
    tenant.cloud.reserve_volume(&tenant.cloud.plant_volume("d-volume", &spec), "no-server");
    tenant.machine = machine("e-untagged", None);
    tenant.set(json!({"rootDiskType": null}));
    tenant.cloud.inject_times(1, "POST /ports", Fault::LoseReply);
    tenant.create().await.unwrap_err();
    tenant.cloud.plant("foreign", &foreign);
    tenant.cloud.plant_port("foreign-port", &foreign);
    tenant.cloud.plant_volume("foreign-volume", &foreign);

    let leftovers = ["b-both", "c-port", "d-volume", "e-untagged"];
    let mut expected = vec![("a-whole".to_owned(), VmState::Running)];
    expected.extend(leftovers.map(|name| (name.to_owned(), VmState::Stopped)));
    assert_eq!(listed(&tenant).await, expected);
    sweep(&mut tenant, VmState::Stopped).await;
    assert_eq!(listed(&tenant).await, expected[..1]);
    assert_eq!(tenant.cloud.counts(), [2, 3, 2]);
}

#[tokio::test]
async fn the_parts_of_a_launch_under_way_are_no_leftovers() {
    let mut tenant = Tenant::with_volume().await;
    tenant.cloud.configure(|settings| settings.build_time = NEVER);
    until("it is launched", async || tenant.create_step().await.unwrap().vm).await;
    let entries = tenant.list().await.unwrap();
    assert_eq!((entries.len(), entries[0].state), (1, VmState::Starting));
    assert_eq!(entries[0].extensions, [("cluster-mark".into(), MARK.into())]);
}

#[tokio::test]
async fn what_an_interrupted_deletion_leaves_beside_a_namesake_is_listed() {
    let mut tenant = Tenant::with_volume().await;
    let [orphan, _] = [(); 2].map(|()| tenant.cloud.plant(NAME, &tenant.spec).id);
    tenant.machine = machine(NAME, Some(&orphan));
    tenant.delete_step().await.unwrap();
    until("the server is gone", async || tenant.cloud.counts() == [1, 2, 2]).await;
    sweep(&mut tenant, VmState::Stopped).await;
    assert_eq!((tenant.cloud.counts(), tenant.cloud.loose_parts()), ([1; 3], vec![]));
}

#[tokio::test]
async fn a_listing_is_whole_or_an_error() {
    let tenant = Tenant::with_volume().await;
    tenant.cloud.configure(|settings| settings.page_size = 1);
    let vms = ["a", "b", "c"].map(|name| tenant.cloud.plant(name, &tenant.spec));
    for name in ["GET /ports", "GET /volumes/detail", "GET /servers/detail"] {
        let is_third = move |call: &Call| call.name == name && call.page == 3;
        let refusal = Refusal::new(400, "badRequest", "marker not found");
        tenant.cloud.inject_times(1, is_third, Fault::Refuse(refusal));
        assert_error(&tenant.list().await.unwrap_err(), UNAVAILABLE, "marker");
        tenant.cloud.inject_times(1, name, Fault::Refuse(Refusal::new(200, "", "<html>")));
        assert_error(&tenant.list().await.unwrap_err(), INTERNAL, "not the service's");
    }
    assert_eq!(listed(&tenant).await.len(), 3);
    tenant.cloud.edit_server(&vms[1].id, |server| server.is_cell_down = true);
    assert_eq!(tenant.list().await.unwrap_err().code, UNAVAILABLE);
}

#[tokio::test]
async fn a_label_that_merely_contains_an_ownership_prefix_disowns_nothing() {
    let mut tenant = Tenant::new().await;
    let scope = async |tenant: &Tenant| {
        tenant.call().validate_class(&tenant.class()).await.unwrap().list_scope
    };
    tenant.bring_up().await;
    let before = scope(&tenant).await;
    tenant.spec["spec"]["tags"]["node.kubernetes.io-role-gpu"] = "true".into();
    assert_eq!((listed(&tenant).await.len(), &scope(&tenant).await), (1, &before));
    tenant.set_secret(&[("password", "mistyped")]);
    assert_ne!(scope(&tenant).await, before);
}
