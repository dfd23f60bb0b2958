//! The autoscaler's requests to delete particular Machines.

use crate::pool::*;

/// What the autoscaler writes, in one update.
pub fn remove_nodes(world: &mut World, machines: &[&str], replicas: u32) {
    let now = format!("{:.0}", world.now());
    let entries: Vec<_> = machines.iter().map(|machine| format!("{machine}~{now}")).collect();
    let request = annotation(TRIGGER, entries.join(",")).with(annotation(SCALER_TIME, now));
    world.edit(request.with(spec(json!({"replicas": replicas}))));
}

fn assert_only_gone(world: &World, before: &[String], gone: &str) {
    let expected: Vec<_> = before.iter().filter(|name| *name != gone).cloned().collect();
    assert_eq!(world.machine_names(), expected);
    assert_eq!(world.cloud.vms.len(), before.len(), "nothing is replaced");
    assert_eq!(world.deployment("pool").metadata.annotation(TRIGGER), None);
}

#[test]
fn only_the_named_machine_goes_despite_a_leftover_priority_and_a_crash_at_any_write() {
    for write in 0..8 {
        let mut world = plain_pool(3);
        let names = world.machine_names();
        world.patch(Kind::Machine, &names[0], annotation(keys::PRIORITY, "1"));
        world.on_any().when(is_fleet_write).skip(write).times(1).crash();
        remove_nodes(&mut world, &[&names[2]], 2);
        world.run(mins(5));
        assert_only_gone(&world, &names, &names[2]);
    }
}

#[test]
fn a_bare_name_is_dated_and_not_replaced_while_the_shrink_is_on_its_way() {
    for scaler_time in [Value::Null, json!("2029-01-01T00:00:00Z")] {
        let mut world = pool(3, annotation(SCALER_TIME, scaler_time));
        let names = world.machine_names();
        world.on(Verb::Patch).kind(Kind::Set).delay(secs(20));
        world.edit(annotation(TRIGGER, &*names[1]).with(spec(json!({"replicas": 2}))));
        world.run(mins(5));
        assert_only_gone(&world, &names, &names[1]);

        let time = world.deployment("pool").metadata.annotations[SCALER_TIME].clone();
        let dated = format!("{}~{time}", names[1]);
        assert!(
            world
                .versions(Kind::Deployment, "pool")
                .any(|it| it.after.meta().annotation(TRIGGER) == Some(&dated))
        );
    }
}

#[test]
fn a_quick_shrink_and_regrow_still_removes_the_cordoned_node() {
    let mut world = plain_pool(3);
    let named = world.machine_names().remove(1);
    remove_nodes(&mut world, &[&named], 2);
    world.scale(3);
    world.run(mins(5));
    assert!(!world.exists(Kind::Machine, &named));
    assert_eq!(world.count(Phase::Running), 3);
}

#[test]
fn malformed_entries_and_other_pools_machines_are_dropped() {
    let mut world = plain_pool(2);
    let own = world.machine_names().remove(0);
    world.apply(machine("foreign"));
    world.run(mins(2));
    let now = format!("{:.0}", world.now());
    let list = format!("foreign~{now},gone~{now},{own}~yesterday,,~,a~b~c");
    world.edit(annotation(TRIGGER, list).with(annotation(SCALER_TIME, now)));
    world.run(mins(2));
    assert_eq!(world.deployment("pool").metadata.annotation(TRIGGER), None);
    assert!(world.machines().iter().all(|it| it.metadata.annotation(keys::PRIORITY) == Some("3")));
    assert_eq!((world.count(Phase::Running), world.cloud.vms.len()), (3, 3));
}

#[test]
fn a_named_machine_of_an_old_set_goes_in_a_paused_rollout() {
    let mut world = pool(4, rolling(2, 0));
    world.roll("large");
    world.run(secs(5));
    world.edit(spec(json!({"paused": true})));
    world.run(mins(2));
    let (names, named) = (world.machine_names(), world.machines_of("small").remove(3));
    remove_nodes(&mut world, &[&named], 3);
    world.run(mins(5));
    assert_only_gone(&world, &names, &named);
}

#[test]
fn a_rollback_keeps_the_time_of_an_open_request() {
    let mut world = plain_pool(2);
    world.roll("large");
    world.run(mins(10));
    let named = world.machine_names().remove(0);
    world.stop_host();
    remove_nodes(&mut world, &[&named], 1);
    world.edit(spec(json!({"rollbackTo": {}})));
    world.start_host();
    world.run(secs(1));
    assert!(world.deployment("pool").metadata.annotation(SCALER_TIME).is_some());
    world.run_until(mins(6), |world| !world.exists(Kind::Machine, &named));
}
