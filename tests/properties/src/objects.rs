//! Kubernetes objects whose fields hold anything at all.

use rootstock_lifecycle::{Kind, Object, Settings, check_deployment};
use serde_json::{Value, json};

use crate::dice::*;

const TIME: &str = "2030-01-01T00:00:00Z";

fn machine_spec() -> Value {
    json!({
        "class": {"kind": "MachineClass", "name": "small"},
        "providerID": "aws:///eu-west-1/i-1",
        "drainTimeout": "2h",
        "maxEvictRetries": 10,
        "nodeTemplate": {
            "metadata": {"labels": {"a": "1"}, "annotations": {"b": "2"}},
            "spec": {"taints": [{"key": "k", "effect": "NoSchedule", "timeAdded": TIME}]},
        },
    })
}

fn any_object(random: &mut Rng) -> (Kind, Value) {
    let conditions = json!([{"type": "Ready", "status": "True", "lastTransitionTime": TIME}]);
    let selector = json!({"matchLabels": {"a": "1"}, "matchExpressions": [{"key": "a", "operator": "In", "values": ["1"]}]});
    let pool = json!({
        "spec": {
            "replicas": 3,
            "selector": selector,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": 0}},
            "template": {"metadata": {"labels": {"a": "1"}}, "spec": machine_spec()},
        },
        "status": {"replicas": 3, "conditions": conditions},
    });
    let status = json!({
        "currentStatus": {"phase": "Running", "lastUpdateTime": TIME},
        "lastOperation": {"type": "Create", "state": "Successful", "description": "done"},
        "conditions": conditions,
    });
    let volumes = json!([{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]);
    let (kind, body) = pick(
        random,
        &[
            (Kind::Machine, json!({"spec": machine_spec(), "status": status})),
            (Kind::Set, pool.clone()),
            (Kind::Deployment, pool),
            (
                Kind::Class,
                json!({"provider": "AWS", "providerSpec": {"a": [1]}, "secretRef": {"name": "s"}, "nodeTemplate": {"capacity": {"cpu": 2}}}),
            ),
            (Kind::Secret, json!({"type": "Opaque", "data": {"userData": "aGk=", "key": ""}})),
            (
                Kind::Node,
                json!({"spec": {"providerID": "x"}, "status": {"conditions": conditions, "capacity": {"cpu": "2"}}}),
            ),
            (
                Kind::Pod,
                json!({"spec": {"nodeName": "n", "volumes": volumes}, "status": {"phase": "Running"}}),
            ),
            (
                Kind::Budget,
                json!({"spec": {"selector": selector}, "status": {"disruptionsAllowed": 1}}),
            ),
        ],
    );
    (kind, body)
}

fn named(mut body: Value) -> Vec<u8> {
    body["metadata"] = json!({"name": "it", "uid": "1", "finalizers": ["f"]});
    body.to_string().into_bytes()
}

fn nested(random: &mut Rng) -> Value {
    let innermost = json!(text(random));
    (0..random.usize(90..140)).fold(innermost, |it, _| json!([it]))
}

#[test]
fn an_object_stays_in_sight_whatever_its_fields_hold() {
    cases_accepting(1500, |random| {
        let (kind, mut body) = any_object(random);
        for _ in 0..pick(random, &[1, 1, 2, 12]) {
            damage_value(random, &mut body);
        }
        if random.u8(..10) == 0 {
            let pointer = pick(random, &pointers(&body));
            *body.pointer_mut(&pointer).unwrap() = nested(random);
        }
        let object = Object::decode(kind, &named(body.clone()));
        let object = object.unwrap_or_else(|error| panic!("{error} in {kind:?} {body}"));
        let meta = object.meta();
        assert!(meta.name == "it" && meta.uid == "1" && meta.has_finalizer("f"), "{body}");
        if let Object::Deployment(deployment) = &object {
            let verdict = check_deployment(deployment, &Settings::default());
            assert!(verdict.is_err() || meta.defect.is_none(), "{body}");
        }
        meta.defect.is_none()
    });
}

#[test]
fn a_machine_keeps_its_provider_id_and_class_whatever_its_other_fields_hold() {
    cases(1000, |random| {
        let mut spec = machine_spec();
        for _ in 0..pick(random, &[1, 4, 30]) {
            damage_value(random, &mut spec);
        }
        for vital in ["providerID", "class"] {
            spec[vital] = machine_spec()[vital].take();
        }
        let json = named(json!({"spec": spec, "status": value(random, 3)}));
        let Ok(Object::Machine(machine)) = Object::decode(Kind::Machine, &json) else { panic!() };
        assert_eq!(machine.provider_id(), Some("aws:///eu-west-1/i-1"), "{spec}");
        assert_eq!(machine.spec.class.name, "small", "{spec}");
    });
}

#[test]
fn an_object_that_is_cut_short_is_refused_and_damaged_bytes_do_not_panic() {
    cases_accepting(1500, |random| {
        let (kind, body) = any_object(random);
        let json = named(body);
        assert!(Object::decode(kind, &json[..random.usize(..json.len())]).is_err());
        Object::decode(kind, &damage_bytes(random, &json)).is_ok()
    });
}
