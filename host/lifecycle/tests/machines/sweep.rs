use crate::scenes::*;

/// With no Node.
fn add_orphan(world: &mut World, name: &str) {
    world.cloud.add_vm(Flavour::Aws, name).cut_off = true;
}

/// An old orphan, and a host that has just started.
fn with_old_orphan() -> World {
    let mut world = one_running();
    world.stop_host();
    add_orphan(&mut world, "orphan");
    world.run(hours(1));
    world.start_host();
    world
}

/// Its class has had Machines, and has none now.
fn used(mut world: World) -> World {
    let uid = world.meta(Kind::Class, "small").uid.clone();
    world.patch(Kind::Class, "small", annotation(keys::USED, uid));
    world
}

fn is_swept(world: &World) -> bool {
    !world.cloud.vm("orphan").is_live()
}

#[test]
fn an_old_orphan_goes_at_the_second_look_by_its_id() {
    let mut world = with_old_orphan();
    assert_about(world.run_until(mins(2), is_swept), mins(1));
    let stub = world.calls(Verb::DeleteVm)[0].machine().unwrap().clone();
    assert_eq!(
        (&*stub.name, stub.provider_id.as_deref()),
        ("orphan", Some("aws:///eu-west-1/i-0002"))
    );
    world.stays("m", Phase::Running, hours(1));
    assert!(world.cloud.vm("m").is_live());
}

#[test]
fn a_young_orphan_waits_until_it_is_ten_minutes_old() {
    let mut world = used(World::new());
    add_orphan(&mut world, "orphan");
    assert!(world.run_until(mins(17), is_swept) >= mins(10));
}

#[test]
fn without_a_creation_time_age_counts_from_the_first_sighting() {
    let mut world = with_old_orphan();
    world.cloud.tells_age = false;
    assert!(world.run_until(mins(17), is_swept) >= mins(10));
}

#[test]
fn the_sweep_repeats_at_its_period() {
    let mut world = used(World::with_settings(Settings {
        orphan_sweep_period: mins(30),
        ..Settings::default()
    }));
    world.run(mins(1));
    add_orphan(&mut world, "orphan");
    assert_about(world.run_until(mins(32), is_swept), mins(30));
}

#[test]
fn a_machine_that_the_cache_does_not_show_keeps_its_vm() {
    for claim in [
        spec(json!({"providerID": "aws:///eu-west-1/i-0002"}))
            .with(json!({"metadata": {"name": "renamed"}})),
        json!({}),
    ] {
        let mut world = with_old_orphan();
        world.silence_watch(Kind::Machine);
        world.apply(machine("orphan").with(claim));
        world.run_while(mins(15), |world| !is_swept(world));
    }
}

#[test]
fn nothing_goes_if_the_live_read_fails() {
    let mut world = with_old_orphan();
    world.on(Verb::ListMachines).refuse(500, "too large");
    world.on(Verb::Read).kind(Kind::Machine).refuse(500, "too large");
    world.run_while(hours(1), |world| !is_swept(world));
    world.clear_rules();
    world.run_until(mins(17), is_swept);
}

#[test]
fn nothing_goes_while_a_watch_is_stale() {
    for kind in [Kind::Machine, Kind::Node] {
        let mut world = with_old_orphan();
        world.run(secs(30));
        world.break_watch(kind);
        world.run_while(hours(1), |world| !is_swept(world));
        world.relist(kind);
        world.run_until(mins(2), is_swept);
    }
}

#[test]
fn nothing_goes_while_an_api_server_is_down_even_after_a_restart() {
    for cluster in [Cluster::Control, Cluster::Target] {
        let mut world = with_old_orphan();
        world.run(secs(30));
        world.stop_api(cluster);
        world.after(mins(30), World::restart);
        world.run_while(hours(2), |world| world.cloud.live().count() == 2);
        world.start_api(cluster);
        world.run_until(mins(3), is_swept);
        world.stays("m", Phase::Running, hours(1));
    }
}

#[test]
fn a_failed_listing_is_neither_a_sighting_nor_the_end_of_the_matter() {
    let mut world = with_old_orphan();
    world.on(Verb::ListVms).skip(1).fail(Code::Unavailable, "page 3 failed");
    world.run_while(hours(1), |world| !is_swept(world));
    assert!(world.warnings().iter().any(|text| text.contains("page 3 failed")));
    world.clear_rules();
    world.run_until(mins(17), is_swept);
}

#[test]
fn one_failing_class_does_not_end_the_sweep_of_the_others() {
    let mut world = with_old_orphan();
    for name in ["a-broken", "z-broken"] {
        world.apply(class(name).with(json!({"providerSpec": {"cluster": name}})));
        world.on(Verb::ListVms).named(name).fail(Code::Unauthenticated, "the key has expired");
    }
    world.run_until(mins(2), is_swept);
}

#[test]
fn classes_that_list_the_same_vms_are_listed_once() {
    let mut world = one_running();
    for name in ["medium", "large"] {
        world.apply(class(name));
    }
    world.run(mins(20));
    world.forget();
    world.run(hours(1));
    assert!((3..=5).contains(&world.calls(Verb::ListVms).len()));
}

#[test]
fn a_second_vm_with_a_machines_name_goes_and_the_recorded_one_stays() {
    let mut world = one_running();
    add_orphan(&mut world, "m");
    world.run_until(mins(32), |world| !world.cloud.vms[1].is_live());
    world.stays("m", Phase::Running, hours(1));
    assert!(world.cloud.vms[0].is_live());
}

#[test]
fn several_vms_that_match_a_machine_without_an_id_end_as_one() {
    let mut world = used(World::new());
    for _ in 0..2 {
        world.cloud.add_vm(Flavour::Aws, "m").origin = driver::Origin::Here;
    }
    // The test has launched both.
    world.expect_breach(Promise::OneVm, "2 live VMs");
    world.apply(machine("m"));
    world.run(hours(2));
    assert_eq!(
        (world.phase("m"), world.cloud.vms.len(), world.cloud.live().count()),
        (Phase::Running, 2, 1)
    );
}

#[test]
fn leftovers_and_vms_that_take_several_steps_are_swept() {
    let mut world = used(on(Flavour::Azure));
    world.cloud.add_vm(Flavour::Azure, "whole").cut_off = true;
    world.cloud.add_vm(Flavour::Azure, "nic-only").life = Life::Gone;
    world.run_until(mins(17), |world| world.cloud.is_empty());
}

#[test]
fn an_entry_without_a_machine_name_is_left_alone() {
    let mut world = used(World::new());
    add_orphan(&mut world, "");
    world.run(hours(2));
    assert_eq!(world.calls(Verb::DeleteVm).len(), 0);
}

#[test]
fn an_orphan_whose_node_is_ready_waits_an_hour_and_is_drained_first() {
    let mut world = used(World::new());
    world.stop_host();
    world.cloud.add_vm(Flavour::Aws, "orphan").origin = driver::Origin::Here;
    world.run(hours(5));
    world.apply(pod("guarded", NODE));
    world.apply(budget("strict", "guarded", 0));
    world.start_host();
    assert!(world.run_until(mins(77), |world| world.node(NODE).spec.unschedulable) >= hours(1));
    world.run_while(mins(30), |world| !is_swept(world));
    world.delete(Kind::Budget, "strict");
    world.run_until(mins(1), is_swept);
    assert!(!world.exists(Kind::Pod, "guarded"));
    world.until_gone(Kind::Node, NODE, secs(5));
}

#[test]
fn too_many_orphans_all_stay_until_the_warnings_advice_is_followed() {
    let mut world = one_running();
    for name in ["a", "b", "orphan"] {
        add_orphan(&mut world, name);
    }
    world.run_while(hours(3), |world| world.cloud.live().count() == 4);
    assert!(world.warnings().iter().any(|text| text.contains(keys::ALLOW_ORPHAN_DELETION)));
    world.patch(Kind::Class, "small", annotation(keys::ALLOW_ORPHAN_DELETION, "2"));
    world.run_while(hours(1), |world| world.cloud.live().count() == 4);
    world.patch(Kind::Class, "small", annotation(keys::ALLOW_ORPHAN_DELETION, "3"));
    world.run_until(mins(2), |world| world.cloud.live().count() == 1);
}

#[test]
fn two_orphans_or_a_tenth_are_not_too_many() {
    for (machines, orphans) in [(0, 2), (27, 3)] {
        let mut world = used(World::new());
        for number in 0..machines {
            world.apply(machine(&format!("m{number}")));
        }
        for number in 0..orphans {
            add_orphan(&mut world, &format!("orphan{number}"));
        }
        world.run(mins(32));
        assert_eq!(world.cloud.live().count(), machines);
    }
}

#[test]
fn a_vm_that_arrives_after_its_machine_has_gone_is_swept() {
    let mut world = World::new();
    world.cloud.launching = Launching::NeverJoins;
    world.on(Verb::CreateVm).land_late(mins(8));
    world.apply(machine("orphan"));
    world.run(secs(1));
    world.delete(Kind::Machine, "orphan");
    world.until_gone(Kind::Machine, "orphan", mins(6));
    world.run_until(mins(5), |world| !world.cloud.vms.is_empty());
    world.run_until(mins(27), is_swept);
}

#[test]
fn a_claim_between_two_listings_starts_the_hour_afresh() {
    let mut world = one_running();
    let saved = as_saved(world.json(Kind::Machine, "m"));
    let remove_unseen = |world: &mut World| {
        world.patch(Kind::Machine, "m", json!({"metadata": {"finalizers": null}}));
        world.delete(Kind::Machine, "m");
    };
    world.run(mins(10));
    remove_unseen(&mut world);
    world.run(mins(50));
    world.apply(saved);
    world.run(mins(3));
    remove_unseen(&mut world);
    world.run_while(mins(55), |world| !world.node(NODE).spec.unschedulable);
}
