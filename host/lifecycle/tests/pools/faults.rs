//! An API server that refuses, lags or loses its replies.

use rootstock_lifecycle::{Action, Part};

use crate::pool::*;

fn set_failure(world: &World) -> Option<(String, String)> {
    let set = world.sets().remove(0);
    let failure = set.status.conditions.iter().find(|it| it.kind == "ReplicaFailure")?;
    Some((failure.reason.clone(), failure.message.clone()))
}

#[test]
fn a_refused_delete_is_reported_and_retried_and_terminates_nothing() {
    let mut world = plain_pool(3);
    world.on(Verb::Delete).kind(Kind::Machine).refuse(403, "denied by policy");
    world.scale(2);
    world.run_while(secs(40), |world| world.count(Phase::Running) == 3);
    assert_eq!(set_failure(&world), Some(("FailedDelete".into(), "denied by policy".into())));
    assert_eq!(world.condition("ReplicaFailure").unwrap().reason, "FailedDelete");

    world.clear_rules();
    world.converge("small");
    assert_eq!((set_failure(&world), world.condition("ReplicaFailure")), (None, None));
}

#[test]
fn refused_creates_are_tried_one_at_a_time_and_the_condition_outlasts_a_restart() {
    for status in [403, 500] {
        let mut world = plain_pool(1);
        world.on(Verb::Create).kind(Kind::Machine).refuse(status, "quota exceeded");
        world.scale(50);
        world.run(mins(5));
        assert_eq!(set_failure(&world), Some(("FailedCreate".into(), "quota exceeded".into())));
        assert!(world.requests_for(Verb::Create, Kind::Machine).len() < 40);
        world.restart();
        world.run_while(mins(1), |world| set_failure(world).is_some());

        world.scale(1);
        world.run(mins(1));
        assert_eq!(set_failure(&world), None);
    }
}

#[test]
fn late_watches_make_one_set_and_no_machine_too_many() {
    let mut world = World::new();
    world.apply(class("large"));
    world.lag_watch(Kind::Set, secs(30));
    world.lag_watch(Kind::Machine, secs(30));
    world.apply(deployment("pool", 5));
    world.converge("small");
    assert_eq!((world.sets().len(), world.extremes_since(0).most), (1, 5));

    let start = world.history().len();
    world.roll("large");
    world.converge("large");
    assert_eq!(
        world.extremes_since(start),
        Extremes { most: 6, most_present: 6, least_available: 5 }
    );
    assert_eq!((world.sets().len(), world.cloud.vms.len()), (2, 10));
}

#[test]
fn creates_that_get_no_answer_make_nothing_twice() {
    for lands_late in [false, true] {
        let mut world = World::new();
        world.lag_watch(Kind::Set, secs(30));
        world.lag_watch(Kind::Machine, secs(30));
        let rule =
            world.on(Verb::Create).when(|request| request.kind() != Some(Kind::Token)).times(6);
        if lands_late {
            rule.land_late(secs(20))
        } else {
            rule.lose_reply()
        }
        world.apply(deployment("pool", 5));
        world.converge("small");
        world.run(mins(2));
        assert_eq!((world.sets().len(), world.extremes_since(0).most), (1, 5));
    }
}

#[test]
fn a_delete_that_gets_no_answer_takes_no_second_machine() {
    let mut world = plain_pool(3);
    world.lag_watch(Kind::Machine, secs(30));
    world.on(Verb::Delete).kind(Kind::Machine).times(1).lose_reply();
    world.scale(2);
    world.converge("small");
    assert_eq!(
        (world.requests_for(Verb::Delete, Kind::Machine).len(), world.cloud.vms.len()),
        (1, 3)
    );
}

#[test]
fn a_rollout_keeps_its_bounds_whichever_write_the_host_dies_at_or_never_hears_of() {
    let mut undisturbed = pool(3, rolling(1, 1));
    undisturbed.roll("large");
    undisturbed.converge("large");
    for (write, dies) in
        (0..undisturbed.fleet_writes().len()).flat_map(|it| [(it, true), (it, false)])
    {
        let mut world = pool(3, rolling(1, 1));
        let start = world.history().len();
        let rule = world.on_any().when(is_fleet_write).skip(write).times(1);
        if dies {
            rule.crash()
        } else {
            rule.lose_reply()
        }
        world.roll("large");
        world.converge("large");
        let extremes = world.extremes_since(start);
        assert!(extremes.most <= 4 && extremes.least_available >= 2, "write {write}: {extremes:?}");
        assert_eq!(world.cloud.vms.len(), 6, "write {write}");
        world.assert_silent_for(mins(10));
    }
}

#[test]
fn a_set_that_cannot_be_created_costs_no_machine_and_says_why() {
    let mut world = pool(2, rolling(0, 1));
    world.on(Verb::Create).kind(Kind::Set).refuse(403, "denied by policy");
    world.roll("large");
    world.run_while(mins(2), |world| world.count(Phase::Running) == 2);
    let progressing = world.condition("Progressing").unwrap();
    assert_eq!((&*progressing.status, &*progressing.reason), ("False", "MachineSetCreateError"));
    assert!(progressing.message.ends_with("\": denied by policy"), "{}", progressing.message);

    world.clear_rules();
    world.converge("large");
}

#[test]
fn nodes_that_cannot_be_marked_do_not_stop_a_rollout() {
    let mut world = plain_pool(3);
    world.on(Verb::Patch).kind(Kind::Node).when(is_fleet_write).refuse(403, "denied by policy");
    world.roll("large");
    world.converge("large");
    assert!(world.reasons().contains(&"FailedUpdate"));
}

#[test]
fn a_set_that_cannot_be_deleted_is_reported() {
    let mut world = plain_pool(1);
    world.on(Verb::Delete).kind(Kind::Set).times(1).refuse(403, "denied by policy");
    world.delete(Kind::Deployment, "pool");
    world.run(mins(2));
    assert!(world.reasons().contains(&"FailedDelete") && !world.exists(Kind::Deployment, "pool"));
}

#[test]
fn a_late_status_does_not_reach_a_successor_of_the_name() {
    let mut world = plain_pool(0);
    world.on(Verb::PatchStatus).kind(Kind::Deployment).times(1).land_late(secs(20));
    world.edit(spec(json!({"minReadySeconds": 1})));
    world.run(secs(1));
    world.erase(Kind::Deployment, "pool");
    world.apply(deployment("pool", 0));
    world.run_while(mins(1), |world| world.deployment("pool").status.observed_generation <= 1);
}

#[test]
fn a_machine_whose_creation_lands_after_it_is_no_longer_wanted_goes_at_once() {
    let mut world = World::new();
    world.on(Verb::Create).kind(Kind::Machine).land_late(secs(5));
    world.apply(deployment("pool", 1));
    world.run(Duration::from_millis(100));
    world.patch(Kind::Deployment, "pool", json!({"spec": {"replicas": 0}}));
    world.run_until(secs(6), |world| world.machines().len() == 1);
    world.run_until(secs(2), |world| world.machines().is_empty());
    assert!(world.cloud.is_empty());
}

#[test]
fn a_rollback_does_not_count_on_machines_that_their_set_is_still_told_to_delete() {
    let mut world = World::new();
    world.apply(class("large"));
    world.apply(deployment("pool", 1));
    world.run(mins(2));
    let first = world.names(Kind::Set).remove(0);
    world.on(Verb::Delete).kind(Kind::Machine).refuse(500, "try again");
    world.patch(Kind::Deployment, "pool", template_class("large"));
    world.run(mins(2));
    assert_eq!((world.set(&first).spec.replicas, world.count(Phase::Running)), (0, 2));

    world.stop_host();
    world.clear_rules();
    world.on(Verb::Patch).named(&first).refuse(500, "try again");
    world.patch(Kind::Deployment, "pool", template_class("small"));
    world.start_host();
    world.run_while(mins(1), |world| world.count(Phase::Running) >= 1);
}

#[test]
fn every_status_write_is_locked_to_a_version() {
    let mut world = plain_pool(3);
    world.apply(class("large"));
    world.patch(Kind::Deployment, "pool", template_class("large"));
    world.converge("large");
    let statuses: Vec<_> = (world.requests().iter())
        .filter_map(|request| match &request.action {
            Action::Patch { part: Part::Status, patch, .. } => Some(patch),
            _ => None,
        })
        .collect();
    assert!(statuses.len() > 10);
    assert!(statuses.iter().all(|patch| patch["metadata"]["resourceVersion"].is_string()));
}
