//! Revisions, rollback and pause.

use crate::pool::*;

const REVISION_HISTORY: &str = "deployment.kubernetes.io/revision-history";

fn rolled_through(classes: &[&str], variation: Value) -> World {
    let mut world = pool(2, variation);
    for class in classes {
        world.roll(class);
        world.converge(class);
    }
    world
}

fn roll_back(world: &mut World, to: Value) {
    world.edit(spec(json!({"rollbackTo": to})));
    world.run(secs(5));
    assert!(world.json(Kind::Deployment, "pool")["spec"]["rollbackTo"].is_null());
}

#[test]
fn a_set_that_is_current_again_is_reused_and_lists_each_earlier_revision_once() {
    let mut world = rolled_through(&["large", "small", "large", "small"], json!({}));
    world.edit(annotation("note", "a copied change"));
    world.run(secs(5));
    let set = world.set_of("small");
    assert_eq!(world.sets().len(), 2);
    assert_eq!(set.metadata.annotation("note"), Some("a copied change"));
    assert_eq!(set.metadata.annotation(REVISION), Some("5"));
    assert_eq!(set.metadata.annotation(REVISION_HISTORY), Some("1,3"));
    assert_eq!(world.set_of("large").metadata.annotation("note"), None);
    assert_eq!(world.deployment("pool").metadata.annotation(REVISION), Some("5"));
}

#[test]
fn the_oldest_sets_beyond_the_limit_go_once_the_rollout_is_complete() {
    let mut world = rolled_through(&["large"], spec(json!({"revisionHistoryLimit": 1})));
    world.roll("huge");
    world.run(secs(10));
    assert_eq!(world.sets().len(), 3);
    world.converge("huge");
    assert_eq!((world.sets().len(), world.size_of("large")), (2, 0));
}

#[test]
fn a_rollback_restores_template_and_annotations() {
    let mut world = pool(2, annotation("cause", "first"));
    let before = world.json(Kind::Deployment, "pool")["spec"].clone();
    world.edit(
        template_class("large").with(annotation("cause", "second")).with(annotation("more", "x")),
    );
    world.converge("large");

    roll_back(&mut world, json!({}));
    world.converge("small");
    assert_eq!(world.json(Kind::Deployment, "pool")["spec"], before);
    assert_eq!(
        world.json(Kind::Deployment, "pool")["metadata"]["annotations"],
        json!({"cause": "first", REVISION: "3"})
    );
    assert!(world.reasons().contains(&"DeploymentRollback"));
}

#[test]
fn a_rollback_can_name_its_revision() {
    let mut world = rolled_through(&["large", "huge"], json!({}));
    roll_back(&mut world, json!({"revision": 1}));
    world.converge("small");
}

#[test]
fn a_rollback_that_leads_nowhere_is_cleared_with_a_warning() {
    let cases = [
        (0, "DeploymentRollbackRevisionNotFound"),
        (7, "DeploymentRollbackRevisionNotFound"),
        (1, "DeploymentRollbackTemplateUnchanged"),
    ];
    for (revision, reason) in cases {
        let mut world = plain_pool(1);
        roll_back(&mut world, json!({"revision": revision}));
        assert_eq!(world.reasons(), [reason]);
        assert!(world.events()[0].warning);
    }
}

#[test]
fn a_paused_deployment_scales_and_repairs_but_does_not_roll() {
    let mut world = plain_pool(2);
    world.edit(template_class("large").with(spec(json!({"paused": true, "replicas": 3}))));
    let victim = world.machine_names().remove(0);
    world.delete(Kind::Machine, &victim);
    world.run(mins(5));
    assert_eq!((world.sets().len(), world.count(Phase::Running)), (1, 3));
    let progressing = world.condition("Progressing").unwrap();
    assert_eq!((&*progressing.status, &*progressing.reason), ("Unknown", "DeploymentPaused"));
    assert!(world.nodes().iter().all(|node| !node.has_taint(ROLLOUT_TAINT)));

    world.edit(spec(json!({"paused": false})));
    world.converge("large");
}

#[test]
fn a_pause_stops_a_rollout_where_it_is_and_defers_a_rollback() {
    let mut world = plain_pool(4);
    world.roll("large");
    world.run_until(mins(10), |world| world.machines_of("large").len() == 2);
    world.edit(spec(json!({"paused": true, "rollbackTo": {}})));
    world.run(mins(30));
    assert_eq!((world.size_of("small"), world.size_of("large")), (3, 2));

    world.edit(spec(json!({"paused": false})));
    world.converge("small");
}
