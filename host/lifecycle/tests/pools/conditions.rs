//! A deployment's status.

use crate::pool::*;

fn progress_reasons(world: &World) -> Vec<String> {
    let versions = world.versions(Kind::Deployment, "pool").filter_map(|it| it.after.deployment());
    let conditions = versions.flat_map(|deployment| &deployment.status.conditions);
    let mut reasons: Vec<_> =
        conditions.filter(|it| it.kind == "Progressing").map(|it| it.reason.clone()).collect();
    reasons.dedup();
    reasons
}

#[test]
fn each_rollout_goes_from_created_through_updated_to_available() {
    let mut world = plain_pool(2);
    world.roll("large");
    world.converge("large");
    let one_rollout = ["NewMachineSetCreated", "MachineSetUpdated", "NewMachineSetAvailable"];
    assert!(progress_reasons(&world).ends_with(&one_rollout.map(String::from)));
    let expected =
        format!("MachineSet {:?} has successfully progressed.", world.set_of("large").name());
    assert_eq!(world.condition("Progressing").unwrap().message, expected);
}

#[test]
fn counts_and_availability_follow_the_machines() {
    let mut world = pool(4, rolling(2, 1));
    world.roll("broken");
    world.run(mins(2));
    let status = &world.deployment("pool").status;
    assert_eq!([status.replicas, status.updated_replicas, status.unavailable_replicas], [6, 3, 3]);
    assert_eq!([status.ready_replicas, status.available_replicas], [3, 3]);
    assert_eq!(world.condition("Available").unwrap().reason, "MinimumReplicasAvailable");

    let sick = world.machines_of("small").remove(0);
    world.set_condition(world.node_of(&sick).name(), "KernelDeadlock", "True");
    world.run(secs(5));
    let available = world.condition("Available").unwrap();
    assert_eq!((&*available.status, &*available.reason), ("False", "MinimumReplicasUnavailable"));
}

#[test]
fn completion_stays_through_scaling_and_replacement() {
    let mut world = pool(2, spec(json!({"progressDeadlineSeconds": 5})));
    let before = world.condition("Progressing");
    world.scale(4);
    let victim = world.machine_names().remove(0);
    world.delete(Kind::Machine, &victim);
    world.run_while(mins(5), |world| world.condition("Progressing") == before);
}

#[test]
fn going_back_to_an_existing_set_ends_completion_at_once() {
    let mut world = plain_pool(2);
    world.roll("large");
    world.converge("large");
    world.roll("small");
    world.run(secs(1));
    assert_ne!(world.progress(), "NewMachineSetAvailable");
}

#[test]
fn the_deadline_passes_survives_a_pause_and_is_cleared_by_progress() {
    let mut world = pool(2, spec(json!({"progressDeadlineSeconds": 300})));
    world.roll("broken");
    world.run(mins(2));
    world.restart();
    let waited = world.run_until(mins(10), |world| world.progress() == "ProgressDeadlineExceeded");
    assert!((secs(175)..secs(185)).contains(&waited), "{waited:?}");
    assert_eq!(world.condition("Progressing").unwrap().status, "False");
    for paused in [true, false] {
        world.edit(spec(json!({"paused": paused})));
        world.run_while(secs(10), |world| world.progress() == "ProgressDeadlineExceeded");
    }

    world.cloud.launching_by_class.clear();
    world.converge("broken");
}

#[test]
fn time_spent_paused_does_not_count_towards_the_deadline() {
    let mut world = pool(2, spec(json!({"progressDeadlineSeconds": 300})));
    world.roll("broken");
    world.run(mins(1));
    world.edit(spec(json!({"paused": true})));
    world.run(mins(10));
    world.edit(spec(json!({"paused": false})));
    world.run(mins(4));
    assert_eq!(world.progress(), "DeploymentResumed");
}

#[test]
fn a_pool_that_was_never_complete_shows_no_rollout_once_it_is_scaled_or_lacks_capacity() {
    for launching in [Launching::NoCapacity, Launching::NeverJoins] {
        let mut world = World::new();
        world.cloud.launching = launching;
        world.apply(deployment("pool", 1));
        world.run(secs(10));
        if launching == Launching::NeverJoins {
            assert_eq!(world.progress(), "NewMachineSetCreated");
            world.scale(3);
        }
        world.run(secs(10));
        assert_eq!(world.progress(), "NewMachineSetAvailable");
    }
}

#[test]
fn replacing_machines_that_never_join_is_no_progress() {
    let mut world = pool(2, spec(json!({"progressDeadlineSeconds": 1800})));
    world.roll("broken");
    world.run(mins(31));
    world.run_while(hours(3), |world| world.progress() == "ProgressDeadlineExceeded");
    assert!(world.cloud.vms.len() > 6);
}

#[test]
fn a_rollback_starts_the_progress_deadline_anew() {
    let mut world = pool(1, spec(json!({"progressDeadlineSeconds": 300})));
    world.roll("broken");
    world.run_until(mins(6), |world| world.progress() == "ProgressDeadlineExceeded");
    world.keep_back(&world.machines_of("broken")[0]);
    world.edit(spec(json!({"rollbackTo": {}})));
    world.run_until(secs(1), |world| {
        let pool = world.deployment("pool");
        pool.spec.rollback_to.is_none()
            && pool.status.observed_generation == pool.metadata.generation
    });
    assert_eq!(world.condition("Progressing").unwrap().status, "True");
}
