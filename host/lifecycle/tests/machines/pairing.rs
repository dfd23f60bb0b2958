//! Nodes whose provider ID says nothing of their VM.

use crate::scenes::*;

/// A Pending Machine whose VM has the node name `ip-10-0-0-1.internal`, and a Node that the test registers.
fn joined_as(name: &str, provider_id: &str) -> World {
    let mut world = World::new();
    world.cloud.launching = Launching::NeverJoins;
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, mins(1));
    world.patch(Kind::Machine, "m", label(keys::NODE_LABEL, format!("{NODE}.internal")));
    world.run(secs(5));
    world.apply(node(name, provider_id));
    world.set_condition(name, "Ready", "True");
    world
}

#[test]
fn a_node_pairs_by_the_reported_name_its_short_form_or_the_machines() {
    for name in ["ip-10-0-0-1.internal", NODE, "m"] {
        for provider_id in [format!("k3s://{name}"), String::new()] {
            let mut world = joined_as(name, &provider_id);
            world.until_phase("m", Phase::Running, secs(10));
            assert_eq!(world.machine("m").node_name(), Some(name));
            world.stays("m", Phase::Running, hours(1));
        }
    }
}

#[test]
fn a_ready_node_that_may_be_its_own_holds_the_vm_until_it_is_labelled() {
    let mut world = joined_as("web-7", "rke2://web-7");
    world.stays("m", Phase::Pending, hours(1));
    assert_mentions(&world.description("m"), "the Ready Node web-7");
    world.patch(Kind::Node, "web-7", label(keys::MACHINE_NAME, "m"));
    world.until_phase("m", Phase::Running, secs(10));
}

#[test]
fn another_vms_node_holds_nothing() {
    let mut world = joined_as("web-7", "aws:///eu-west-1/i-9999");
    world.until_phase("m", Phase::Failed, mins(21));
}

#[test]
fn nothing_found_lets_no_machine_go_while_a_ready_node_may_be_its_own() {
    let mut world = joined_as("web-7", "rke2://web-7");
    let nothing = driver::Answer::Deleted { progress: driver::Deletion::NothingFound, state: None };
    world.on(Verb::DeleteVm).answer(nothing);
    world.delete(Kind::Machine, "m");
    world.run_while(hours(4), |world| world.exists(Kind::Machine, "m"));
    assert_mentions(&world.description("m"), "the Ready Node web-7");
}
