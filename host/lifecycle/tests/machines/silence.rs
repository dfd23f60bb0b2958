//! What a fleet costs.

use crate::scenes::*;

fn settled() -> World {
    let mut world = World::new();
    world.apply(
        deployment("pool", 10)
            .with(spec(json!({"template": spec(json!({"nodeTemplate": label("tier", "gold")}))}))),
    );
    world.run(mins(5));
    assert_eq!(world.count(Phase::Running), 10);
    world.forget();
    world
}

fn is_fleet_wide(request: &&Request) -> bool {
    use Verb::{ListVms, Notices, Probe, Survey, Validate};
    matches!(request.verb, Probe | ListVms | Validate | Survey | Notices)
}

#[track_caller]
fn assert_nothing_per_machine(world: &World) {
    let other = world.requests().iter().find(|request| !is_fleet_wide(request));
    assert_eq!(other.map(ToString::to_string), None);
    assert_eq!(world.events().len(), 0);
}

#[test]
fn a_settled_fleet_costs_nothing_per_machine() {
    let mut world = settled();
    world.run(hours(24));
    assert_nothing_per_machine(&world);
}

#[test]
fn nor_does_a_restart_a_relist_or_a_driver_swap() {
    let mut world = settled();
    world.restart();
    world.run(mins(1));
    for kind in world.engine().watched_kinds() {
        world.relist(kind);
    }
    world.swap_driver("aws");
    world.run(hours(1));
    assert_nothing_per_machine(&world);
}

#[test]
fn a_machines_whole_life_takes_few_requests() {
    let mut world = one_running();
    world.apply(machine("second"));
    world.until_phase("second", Phase::Running, mins(1));
    world.delete(Kind::Machine, "second");
    world.until_gone(Kind::Machine, "second", secs(5));
    let calls =
        world.requests().iter().filter(|it| it.verb.is_driver_call() && !is_fleet_wide(it)).count();
    assert!(
        world.writes().len() <= 17 && calls <= 7,
        "{} writes, {calls} calls",
        world.writes().len()
    );
}

#[test]
fn a_dry_run_does_not_spin() {
    let mut world = settled();
    world.on_any().when(|request| !request.action.only_reads()).withhold();
    // A dry run writes no status either.
    world.expect_breach(Promise::NoSilentStall, "waits in");
    world.apply(machine("new"));
    world.delete(Kind::Machine, &world.names(Kind::Machine)[1]);
    world.run(hours(1));
    assert!(world.writes().len() < 20, "{} writes", world.writes().len());
}

#[test]
fn the_fleet_half_alone_leaves_machines_alone() {
    let mut world = World::with_settings(Settings { machine_half: false, ..Settings::default() });
    world.apply(machine("m"));
    world.run(hours(1));
    assert_eq!(world.requests().len(), 0);
}
