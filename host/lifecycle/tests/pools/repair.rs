//! The limit of one repair at a time.

use crate::pool::*;

/// Their kubelets still speak, so this is no wide outage.
fn sicken_all(world: &mut World) {
    world.cloud.launching = Launching::NeverJoins;
    for name in world.names(Kind::Node) {
        world.set_condition(&name, "KernelDeadlock", "True");
    }
}

#[test]
fn a_fault_of_all_nodes_costs_one_vm_whatever_the_labels() {
    let labels = json!({"name": null, "app": "worker"});
    let mut world = pool(
        5,
        spec(
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}),
        ),
    );
    assert!(world.machines().iter().all(|it| it.metadata.label(keys::POOL_LABEL).is_none()));
    sicken_all(&mut world);
    world.run(mins(25));
    assert_eq!(world.lost(5), 1);
}

#[test]
fn the_next_repair_waits_for_a_successor_that_cannot_be_created() {
    let mut world = plain_pool(5);
    world.on(Verb::Create).kind(Kind::Machine).refuse(403, "quota exceeded");
    sicken_all(&mut world);
    world.run(hours(1));
    assert_eq!(world.lost(5), 1);

    world.cloud.launching = Launching::Works;
    world.clear_rules();
    world.run_until(hours(1), |world| world.lost(5) == 5);
}

#[test]
fn a_blocked_drain_holds_up_no_repair() {
    let mut world = plain_pool(2);
    let leaving = world.machines()[0].metadata.name.clone();
    let node = world.node_of(&leaving).metadata.name.clone();
    world.apply(pod("guarded", &node));
    world.apply(budget("strict", "guarded", 0));
    world.delete(Kind::Machine, &leaving);
    world.run(mins(2));

    let successor = world.cloud.vms[2].machine_name.clone();
    world.cloud.vm_mut(&successor).cut_off = true;
    world.run_until(mins(15), |world| !world.cloud.vms[2].is_live());
    assert!(world.exists(Kind::Pod, "guarded"));
}

#[test]
fn a_restored_machine_outlasts_one_that_has_never_joined() {
    let mut world = plain_pool(1);
    world.cloud.launching = Launching::NeverJoins;
    world.scale(2);
    world.run_until(mins(1), |world| world.count(Phase::Pending) == 1);
    let serving = world.machines().into_iter().find(|it| *it.phase() == Phase::Running).unwrap();
    let (name, saved) =
        (&serving.metadata.name, world.json(Kind::Machine, &serving.metadata.name).clone());
    let meta = &saved["metadata"];
    world.stop_host();
    world.erase(Kind::Machine, name);
    world.run(secs(5));
    let kept = json!({"labels": meta["labels"], "annotations": meta["annotations"], "ownerReferences": meta["ownerReferences"]});
    world.apply(machine(name).with(json!({"metadata": kept, "spec": saved["spec"]})));
    world.on(Verb::InitializeVm).fail(Code::Unavailable, "not now");
    world.scale(1);
    world.start_host();
    world.run(mins(2));
    assert_eq!(world.names(Kind::Machine), std::slice::from_ref(name));
}

#[test]
fn a_failed_machine_corrects_the_mark_of_an_earlier_scale_down() {
    let mut world = plain_pool(1);
    let node = world.node_of(&world.machine_names()[0]).name().to_owned();
    let mut conditions = world.json(Kind::Node, &node)["status"]["conditions"].clone();
    let mark = json!({"type": keys::TERMINATING, "status": "True", "reason": keys::SCALED_DOWN});
    conditions.as_array_mut().unwrap().push(mark);
    world.patch(Kind::Node, &node, json!({"status": {"conditions": conditions}}));
    world.set_condition(&node, "KernelDeadlock", "True");
    world.run_until(mins(11), |world| {
        world.node(&node).condition(keys::TERMINATING).is_some_and(|it| it.reason == "Unhealthy")
    });
}
