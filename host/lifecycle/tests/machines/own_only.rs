//! **own-only** and **living-node**: no mistake costs another's VM, or one that works.

use rootstock_lifecycle::driver::{Answer, Deletion};

use crate::scenes::*;

fn with_copy() -> World {
    copied(one_running())
}

fn copied(mut world: World) -> World {
    let original = world.json(Kind::Machine, "m").clone();
    let Value::Object(mut meta) = original["metadata"].clone() else { unreachable!() };
    meta.retain(|key, _| ["labels", "annotations", "finalizers"].contains(&key.as_str()));
    world.apply(machine("copy").with(json!({"metadata": meta, "spec": original["spec"]})));
    world.run(secs(5));
    world
}

#[test]
fn a_copy_says_whose_vm_it_has_and_goes_without_it() {
    let mut world = with_copy();
    assert_mentions(&world.description("copy"), "Machine m has the same VM");
    world.assert_silent_for(hours(1));
    world.delete(Kind::Machine, "copy");
    world.until_gone(Kind::Machine, "copy", secs(5));
    world.stays("m", Phase::Running, hours(1));
    assert!(world.cloud.vm("m").is_live() && !world.node(NODE).spec.unschedulable);
}

#[test]
fn the_last_of_two_claimants_takes_the_vm_with_it() {
    for (first, second, gap) in [("m", "copy", 0), ("copy", "m", 0), ("copy", "m", 30)] {
        let mut world = with_copy();
        world.delete(Kind::Machine, first);
        world.run(secs(gap));
        world.delete(Kind::Machine, second);
        world.run_until(mins(7), |world| world.machines().is_empty());
        assert!(world.cloud.live().count() == 0 && world.nodes().is_empty());
    }
}

#[test]
fn two_claimants_that_go_together_drain_a_node_that_pairs_by_name() {
    let mut world = World::new();
    world.cloud.has_own_node_ids = true;
    world.apply(machine("m"));
    world.run_until(mins(5), |world| world.count(Phase::Running) == 1);
    let mut world = copied(world);
    world.patch(Kind::Node, NODE, label(keys::MACHINE_NAME, "copy"));
    world.delete(Kind::Machine, "m");
    world.delete(Kind::Machine, "copy");
    world.run_until(secs(30), |world| world.node(NODE).spec.unschedulable);
    world.run_until(mins(7), |world| world.machines().is_empty() && world.nodes().is_empty());
}

fn deleted_in_another_account() -> World {
    let mut world = one_running();
    world.run(hours(2));
    let nothing = Answer::Deleted { progress: Deletion::NothingFound, state: None };
    world.on(Verb::DeleteVm).answer(nothing);
    world.delete(Kind::Machine, "m");
    world.run_while(hours(3), |world| {
        world.exists(Kind::Machine, "m") && world.exists(Kind::Node, NODE)
    });
    assert_mentions(&world.description("m"), "its Node is Ready");
    world
}

#[test]
fn a_vm_that_is_not_found_while_its_node_is_ready_is_not_gone() {
    let mut world = deleted_in_another_account();
    world.clear_rules();
    world.until_gone(Kind::Machine, "m", secs(30));
    assert_eq!(world.cloud.live().count(), 0);
}

#[test]
fn a_person_can_let_such_a_machine_go() {
    let mut world = deleted_in_another_account();
    // That is what the label orders.
    world.expect_breach(Promise::NoLeak, "while its VM lives");
    world.expect_breach(Promise::NoLeak, "its VM or NIC is still there");
    world.patch(Kind::Machine, "m", label(keys::FORCE_DELETION, "true"));
    world.until_gone(Kind::Machine, "m", secs(30));
}

#[test]
fn a_class_that_no_machine_has_used_here_sweeps_nothing() {
    let mut world = one_running();
    let copied = world.json(Kind::Class, "small")["metadata"].clone();
    let kept = json!({"annotations": copied["annotations"], "finalizers": copied["finalizers"]});
    world.apply(
        class("theirs").with(json!({"metadata": kept, "providerSpec": {"cluster": "other"}})),
    );
    world.run(hours(1));
    let listings = world.calls(Verb::ListVms);
    assert!(!listings.is_empty() && listings.iter().all(|call| call.name() == "small"));
}

#[test]
fn a_class_that_was_used_is_swept_after_a_restart_too() {
    let mut world = one_running();
    world.delete(Kind::Machine, "m");
    world.run(hours(1));
    world.restart();
    world.cloud.add_vm(Flavour::Aws, "late").cut_off = true;
    world.run_until(mins(32), |world| world.cloud.live().count() == 0);
}

#[test]
fn a_period_of_zero_turns_the_sweep_off() {
    let mut world =
        World::with_settings(Settings { orphan_sweep_period: secs(0), ..Settings::default() });
    world.bring_up(machine("m"));
    world.cloud.add_vm(Flavour::Aws, "orphan").cut_off = true;
    world.delete(Kind::Machine, "m");
    world.run(hours(1));
    assert!(world.calls(Verb::ListVms).is_empty() && world.cloud.vm("orphan").is_live());
    assert!(world.meta(Kind::Class, "small").finalizers.is_empty());
}

#[test]
fn a_deletion_that_overtook_the_finalizer_takes_vm_and_token_with_it() {
    for flavour in FLAVOURS {
        for delay in [100, 150, 200, 1_000, 45_000].map(Duration::from_millis) {
            let mut world = on(flavour);
            world.apply(machine("m"));
            world.run(delay);
            world.erase(Kind::Machine, "m");
            world.run(secs(30));
            assert!(world.cloud.is_empty(), "{flavour:?} after {delay:?}");
            assert!(world.names(Kind::Token).is_empty() && world.nodes().is_empty());
            world.run(mins(10));
            world.assert_silent_for(hours(1));
        }
    }
}

#[test]
fn after_a_crash_the_class_of_an_overtaken_machine_stays_for_the_sweep() {
    let mut world = World::new();
    world.cloud.visibility_lag = mins(3);
    world.apply(machine("m"));
    world.run_until(mins(1), |world| !world.cloud.is_empty());
    world.stop_host();
    world.cloud.vm_mut("m").cut_off = true;
    world.erase(Kind::Machine, "m");
    world.delete(Kind::Class, "small");
    world.start_host();
    world.until_gone(Kind::Class, "small", mins(20));
    assert!(world.cloud.is_empty());
}

#[test]
fn a_vm_that_may_be_somebody_elses_is_left_and_reported_once() {
    type Variation = fn(&mut rootstock_simulation::Vm);
    let cases: [(&str, Variation); 3] = [
        ("has never been a Machine's", |_| {}),
        ("for another cluster", |vm| (vm.origin, vm.cut_off) = (driver::Origin::Elsewhere, true)),
        ("may be on it", |vm| vm.node_provider_id = "k3s://by-hand".to_owned()),
    ];
    for (cause, vary) in cases {
        let mut world = one_running();
        vary(world.cloud.add_vm(Flavour::Aws, "theirs"));
        world.run(hours(5));
        assert!(world.cloud.vm("theirs").is_live(), "{cause}");
        let reports: Vec<_> =
            world.events().into_iter().filter(|it| it.reason == "OrphanLeft").collect();
        assert_eq!(reports.len(), 1, "{cause}");
        assert_mentions(&reports[0].message, cause);
    }
}

#[test]
fn a_deletion_waits_for_a_ready_node_that_may_be_on_its_vm() {
    let mut world = World::new();
    world.cloud.visibility_lag = mins(3);
    world.on(Verb::CreateVm).lose_reply();
    world.on(Verb::VmStatus).skip(1).fail(Code::Unavailable, "not now");
    world.apply(pod("web", NODE));
    world.apply(machine("m"));
    world.run(mins(1));
    world.delete(Kind::Machine, "m");
    world.run(mins(10));
    assert!(world.cloud.vm("m").is_live());
    assert_mentions(&world.description("m"), NODE);
    world.clear_rules();
    world.until_gone(Kind::Machine, "m", mins(1));
    assert_eq!(world.calls(Verb::Evict).len(), 1);
}
