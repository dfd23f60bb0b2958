//! `rootstock.dev/hold`.

use crate::pool::*;

/// Each of the places where a hold on this Machine can stand.
fn holder(world: &World, kind: Kind, machine: &str) -> String {
    match kind {
        Kind::Machine => machine.to_owned(),
        Kind::Node => world.node_of(machine).name().to_owned(),
        Kind::Class => "small".to_owned(),
        _ => "pool".to_owned(),
    }
}

#[test]
fn whatever_befalls_a_held_machine_waits_for_the_release() {
    let troubles: [fn(&mut World, &str); 6] = [
        |world, name| world.delete(Kind::Machine, name),
        |world, name| world.request_replacement(name),
        |world, name| world.cloud.vm_mut(name).cut_off = true,
        |world, _| world.scale(0),
        |world, _| world.roll("large"),
        |world, name| {
            world.patch(Kind::Machine, name, label(keys::FORCE_DELETION, "true"));
            world.delete(Kind::Machine, name);
        },
    ];
    for kind in [Kind::Machine, Kind::Node, Kind::Deployment, Kind::Class] {
        for trouble in troubles {
            let mut world = plain_pool(1);
            let name = world.machine_names().remove(0);
            let (holder, node) =
                (holder(&world, kind, &name), world.node_of(&name).name().to_owned());
            world.apply(pod("work", &node));
            world.patch(kind, &holder, annotation(keys::HOLD, "an incident"));
            world.run(secs(1));
            trouble(&mut world, &name);
            world.run(hours(3));
            assert!(world.lost(1) == 0 && !world.meta(Kind::Pod, "work").is_deleting(), "{kind:?}");

            world.patch(kind, &holder, annotation(keys::HOLD, Value::Null));
            world.until_gone(&name, mins(15));
        }
    }
}

#[test]
fn launches_go_on_under_a_hold_which_status_shows() {
    let mut world = plain_pool(1);
    world.annotate(keys::HOLD, "an incident");
    world.scale(3);
    world.run_until(mins(2), |world| world.count(Phase::Running) == 3);
    let held = world.condition(keys::HELD).unwrap();
    assert_eq!(held.message, "MachineDeployment pool is held (an incident)");
}

#[test]
fn the_health_timeout_stands_still_even_across_a_restart() {
    let mut world = plain_pool(1);
    let name = world.machine_names().remove(0);
    let node = world.node_of(&name).name().to_owned();
    world.set_condition(&node, "KernelDeadlock", "True");
    world.run(mins(4));
    world.annotate(keys::HOLD, "");
    world.run(hours(1));
    world.restart();
    world.run(hours(1));
    world.annotate(keys::HOLD, Value::Null);
    let took = world.run_until(mins(7), |world| *world.machine(&name).phase() == Phase::Failed);
    assert!(took.abs_diff(mins(6)) < secs(5), "{took:?}");
}

#[test]
fn a_scale_down_takes_the_machines_that_are_not_held() {
    for kept in 0..3 {
        let mut world = plain_pool(3);
        let name = world.machine_names().remove(kept);
        world.patch(Kind::Machine, &name, annotation(keys::HOLD, "being debugged"));
        world.scale(1);
        world.converge("small");
        assert_eq!(world.machine_names(), [name]);
    }
}

#[test]
fn a_deleted_pool_keeps_its_vms_while_it_is_held() {
    let mut world = plain_pool(2);
    world.annotate(keys::HOLD, "an incident");
    world.delete(Kind::Deployment, "pool");
    world.run(hours(3));
    assert_eq!(world.lost(2), 0);
    world.annotate(keys::HOLD, Value::Null);
    world.run_until(mins(2), |world| world.cloud.is_empty());
}

#[test]
fn a_held_class_sweeps_nothing_and_shows_what_it_would() {
    let mut world = plain_pool(1);
    world.patch(Kind::Class, "small", annotation(keys::HOLD, "an incident"));
    world.cloud.add_vm(Flavour::Aws, "stray").cut_off = true;
    world.run(hours(2));
    assert!(world.cloud.vm("stray").is_live());
    let shown = |class| world.meta(Kind::Class, class).annotation(keys::ORPHANS);
    let shown: String =
        ["small", "large", "huge", "broken"].into_iter().filter_map(shown).collect();
    assert!(shown.contains("stray") && shown.contains("is held"), "{shown}");
    world.patch(Kind::Class, "small", annotation(keys::HOLD, Value::Null));
    world.run_until(mins(40), |world| !world.cloud.vm("stray").is_live());
}

#[test]
fn a_misspelt_hold_is_named() {
    let mut world = plain_pool(1);
    world.annotate("rootstock.dev/hodl", "an incident");
    world.run(mins(1));
    assert_eq!(world.warnings().len(), 1);
    assert!(world.warnings()[0].ends_with("did you mean rootstock.dev/hold?"));
}

#[test]
fn a_restored_machine_that_is_held_without_its_node_says_why_it_waits() {
    let mut world = plain_pool(1);
    let name = world.machine_names().remove(0);
    let node = world.node_of(&name).name().to_owned();
    world.patch(Kind::Machine, &name, annotation(keys::HOLD, "an incident"));
    world.run(secs(1));
    world.delete(Kind::Node, &node);
    world.run(secs(1));
    world.restore();
    world.run(mins(5));
    let said = &world.machine(&name).status.last_operation.description;
    assert!(said.contains("Its Node was deleted, but"), "{said}");
}

#[test]
fn a_pool_goes_on_when_a_held_copy_of_its_machine_is_deleted() {
    let mut world = plain_pool(1);
    let original = world.machine_names().remove(0);
    let mut copy = as_saved(world.json(Kind::Machine, &original));
    copy["metadata"] = json!({"name": "copy", "annotations": {keys::HOLD: "an incident"}});
    world.apply(copy);
    world.run(secs(5));
    world.scale(0);
    world.run_while(mins(5), |world| !world.machine(&original).metadata.is_deleting());
    world.delete(Kind::Machine, "copy");
    world.until_gone(&original, mins(1));
}
