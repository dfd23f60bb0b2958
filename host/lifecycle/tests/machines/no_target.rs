use crate::deletion::assert_upstream_could_go_on;
use crate::scenes::*;

fn available() -> World {
    let mut world =
        World::with_settings(Settings { has_target_cluster: false, ..Settings::default() });
    world.apply(machine("m"));
    world.until_phase("m", Phase::Available, secs(2));
    world
}

#[test]
fn creation_ends_in_available_with_addresses_and_no_token() {
    let world = available();
    assert_eq!(
        (world.step("m"), world.description("m")),
        ("Create/Successful".into(), "Created machine on cloud provider".into())
    );
    let addresses = json!([{"type": "Hostname", "address": NODE}, {"type": "InternalIP", "address": "10.0.0.1"}]);
    assert_eq!(world.json(Kind::Machine, "m")["status"]["addresses"], addresses);
    assert_eq!(world.machine("m").node_name(), None);
    assert_eq!(world.cloud.vm("m").user_data, "token=<<BOOTSTRAP_TOKEN>> name=m");
    assert!(world.cloud.vm("m").initialized);
}

#[test]
fn a_vm_needs_no_node_name() {
    let mut world =
        World::with_settings(Settings { has_target_cluster: false, ..Settings::default() });
    let now = world.now();
    let vm =
        driver::Vm { node_name: None, ..world.cloud.add_vm(Flavour::Aws, "other").report(now) };
    world.on(Verb::CreateVm).answer(driver::Answer::Created {
        progress: driver::Progress::Done,
        vm: Some(vm),
        state: None,
    });
    world.apply(machine("m"));
    world.until_phase("m", Phase::Available, secs(2));
}

#[test]
fn health_is_not_judged_and_the_cloud_is_no_witness() {
    let mut world = available();
    world.cloud.vm_mut("m").life = Life::Dead;
    world.forget();
    world.stays("m", Phase::Available, hours(2));
    assert_eq!(world.calls(Verb::VmStatus).len(), 0);
}

#[test]
fn no_request_goes_to_a_target_cluster_in_a_machines_whole_life() {
    let mut world = available();
    world.run(hours(1));
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", secs(2));
    assert!(world.cloud.is_empty());
    assert_upstream_could_go_on(&world);
    for request in world.requests() {
        assert_ne!(request.kind().map(Kind::cluster), Some(Cluster::Target), "{request}");
        assert!(
            !matches!(request.action, Action::Probe(Cluster::Target) | Action::ListPods { .. }),
            "{request}"
        );
    }
}

#[test]
fn orphans_are_still_swept() {
    let mut world = available();
    world.cloud.add_vm(Flavour::Aws, "orphan").cut_off = true;
    world.run_until(mins(32), |world| !world.cloud.vm("orphan").is_live());
    assert!(world.cloud.vm("m").is_live());
}
