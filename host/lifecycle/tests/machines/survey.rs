//! Asking the cloud about Machines that seem well.

use crate::scenes::*;

fn fleet(mut world: World, size: u32) -> World {
    world.apply(set("pool", size));
    world.run_until(mins(10), |world| world.count(Phase::Running) == size as usize);
    world.run(mins(2));
    world.forget();
    world
}

#[test]
fn a_settled_fleet_is_asked_about_once_a_minute_in_one_call_and_nothing_is_written() {
    let mut world = fleet(World::new(), 30);
    world.assert_silent_for(mins(10));
    assert_eq!((world.calls(Verb::Survey).len(), world.calls(Verb::Notices).len()), (10, 20));
}

#[test]
fn a_cloud_without_batches_is_asked_at_a_tenth_of_its_rate() {
    // It allows twenty reads a second.
    let mut world = fleet(on(Flavour::Azure), 150);
    world.run(mins(3));
    let asked = world.calls(Verb::Survey).len();
    assert!((300..=360).contains(&asked), "{asked}");
}

#[test]
fn a_period_of_zero_turns_it_off() {
    let settings = Settings { cloud_check_period: Duration::ZERO, ..Settings::default() };
    let mut world = fleet(World::with_settings(settings), 1);
    world.run(mins(10));
    assert!(world.calls(Verb::Survey).is_empty() && world.calls(Verb::Notices).is_empty());
}

#[test]
fn a_vm_that_the_driver_calls_ended_is_replaced_successor_first_though_its_node_is_ready() {
    let mut world = fleet(World::new(), 1);
    let name = world.names(Kind::Machine).remove(0);
    let ended =
        driver::Vm { state: driver::VmState::Terminal, ..world.cloud.vms[0].report(world.now()) };
    world.on(Verb::Survey).answer(driver::Answer::Surveyed(vec![Ok(Some(ended))]));
    world.run_until(mins(3), |world| world.machine(&name).metadata.is_deleting());
    assert!(world.cloud.vms[1].registered);
    // The driver says so of every VM, and the successor is not replaced in turn.
    world.run(hours(1));
    assert_eq!(world.cloud.vms.len(), 2);
}

#[test]
fn a_vm_that_is_not_shown_or_not_initialized_gets_a_warning_and_nothing_else() {
    let mut world = one_running();
    world.cloud.vm_mut("m").initialized = false;
    world.assert_silent_for(mins(10));
    world.cloud.vm_mut("m").hidden_until = world.now() + hours(9);
    world.assert_silent_for(hours(1));
    let reasons: Vec<_> = world.events().iter().map(|event| event.reason).collect();
    assert_eq!(reasons, ["Uninitialized", "VMNotShown"]);
}

#[test]
fn credentials_that_may_not_read_notices_get_one_warning() {
    let mut world = one_running();
    world.on(Verb::Notices).fail(Code::PermissionDenied, "the right to:Ask is missing");
    world.assert_silent_for(hours(1));
    assert_eq!(world.warnings().len(), 1);
    assert_mentions(&world.warnings()[0], "to:Ask");
    assert!(world.calls(Verb::Notices).len() <= 7);
}
