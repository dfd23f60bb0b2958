//! Objects that are not valid.

use crate::pool::*;

fn strategy(fields: Value) -> Value {
    spec(json!({"strategy": fields}))
}

fn warnings(world: &World) -> Vec<&str> {
    world
        .events()
        .iter()
        .filter(|event| event.warning)
        .map(|event| event.message.as_str())
        .collect()
}

#[test]
fn an_invalid_deployment_is_left_alone_with_a_warning_that_names_the_field() {
    let hash = json!({"matchExpressions": [{"key": HASH, "operator": "DoesNotExist"}]});
    let in_place = json!({"maxSurge": 1, "maxUnavailable": 0});
    let cases = [
        (spec(json!({"replicas": -1})), "spec.replicas"),
        (spec(json!({"selector": null})), "spec.selector"),
        (spec(json!({"selector": {"matchLabels": {"other": "x"}}})), "spec.selector"),
        (
            spec(json!({"selector": {"matchExpressions": [{"key": "x", "operator": "Exists"}]}})),
            "spec.selector",
        ),
        (spec(json!({"selector": hash})), "spec.selector"),
        (template_spec(json!({"class": {"kind": null}})), "spec.template.spec.class.kind"),
        (
            spec(
                json!({"selector": {"matchLabels": {"node": "x"}}, "template": {"metadata": {"labels": {"node": "x"}}}}),
            ),
            "spec.selector: must not name the label node",
        ),
        (
            spec(
                json!({"selector": {"matchExpressions": [{"key": "node", "operator": "DoesNotExist"}]}}),
            ),
            "spec.selector: must not name the label node",
        ),
        (template_class(""), "spec.template.spec.class.name"),
        (
            spec(json!({"template": {"metadata": {"labels": {"n": 1}}}})),
            "spec.template.metadata.labels.n",
        ),
        (strategy(json!({"type": "Sideways"})), "spec.strategy.type"),
        (strategy(json!({"rollingUpdate": null})), "spec.strategy.rollingUpdate.maxSurge"),
        (rolling("many", 0), "spec.strategy.rollingUpdate.maxSurge"),
        (rolling(1, -1), "spec.strategy.rollingUpdate.maxUnavailable"),
        (rolling(1, "99999999999999999999%"), "spec.strategy.rollingUpdate.maxUnavailable"),
        (
            strategy(json!({"type": "InPlaceUpdate", "inPlaceUpdate": in_place})),
            "spec.strategy.inPlaceUpdate.orch",
        ),
    ];
    for (fault, field) in cases {
        let mut world = plain_pool(4);
        world.edit(fault.clone());
        world.assert_silent_for(mins(5));
        assert!(
            matches!(warnings(&world)[..], [only] if only.starts_with(field)),
            "{fault}: {:?}",
            warnings(&world)
        );

        world.delete(Kind::Deployment, "pool");
        world.run(mins(2));
        assert!(!world.exists(Kind::Deployment, "pool") && world.cloud.is_empty(), "{fault}");
    }
}

#[test]
fn an_invalid_set_keeps_its_machines_and_resumes_when_mended() {
    let mut world = lone_set(1);
    world.patch(Kind::Set, "pool", spec(json!({"selector": null, "replicas": 2})));
    world.assert_silent_for(mins(5));
    assert_eq!(warnings(&world), ["spec.selector: is required"]);

    world.apply(set("pool", 2));
    world.run(mins(1));
    assert_eq!(world.count(Phase::Running), 2);
}

#[test]
fn a_set_that_cannot_be_read_whole_is_not_rolled() {
    let mut world = plain_pool(1);
    let fault = spec(json!({"template": {"metadata": {"labels": {"name": 1}}}}));
    world.patch(Kind::Set, world.set_of("small").name(), fault);
    world.assert_silent_for(mins(5));
    assert_eq!(warnings(&world).len(), 2);
}

#[test]
fn an_empty_selector_makes_no_set() {
    let mut world = World::new();
    world.apply(deployment("pool", 1).with(spec(json!({"selector": {"matchLabels": null}}))));
    world.run(mins(1));
    assert_eq!((world.reasons(), world.sets().len()), (vec!["SelectingAll"], 0));
    assert_eq!(world.deployment("pool").status.observed_generation, 1);
}

#[test]
fn a_machine_without_labels_is_refused() {
    let mut world = World::new();
    world
        .apply(set("pool", 1).with(spec(
            json!({"selector": {"matchLabels": null}, "template": {"metadata": null}}),
        )));
    world.run(mins(1));
    assert!(world.machine_names().is_empty());
    assert_eq!(world.set("pool").status.conditions[0].reason, "FailedCreate");
}

#[test]
fn the_largest_numbers_break_nothing() {
    let mut world = plain_pool(2);
    world.on(Verb::Create).kind(Kind::Machine).refuse(403, "quota exceeded");
    let largest = spec(json!({"replicas": i32::MAX, "progressDeadlineSeconds": i32::MAX}));
    world.edit(rolling("2147483647%", 0).with(largest).with(template_class("large")));
    world.run(mins(1));
    assert_eq!((world.size_of("large"), world.count(Phase::Running)), (i32::MAX, 2));
    world.clear_rules();
    world.scale(2);
    world.converge("large");
}

#[test]
fn an_in_place_update_needs_a_target_cluster() {
    let mut world =
        World::with_settings(Settings { has_target_cluster: false, ..Settings::default() });
    world.apply(deployment("pool", 1).with(crate::in_place::in_place("Auto", 1, 0)));
    world.run(mins(1));
    assert_eq!(warnings(&world), ["spec.strategy.type: InPlaceUpdate needs a target cluster"]);
}
