//! A census that has followed changes must agree with one that is taken afresh.

use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use rootstock_api::{MachineSet, keys};
use serde_json::{Value, json};

use super::marking::{Marking, Shield};
use super::member::Member;
use super::set_view::SetView;
use super::{Memory, affected};
use crate::entropy::Entropy;
use crate::{Cache, Facts, Kind, Object, Settings};

const NOON: Timestamp = Timestamp::constant(1_893_499_200, 0);

fn pick(random: &mut Rng, choices: Value) -> Value {
    random.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn object(kind: Kind, json: &Value) -> Object {
    Object::decode(kind, json.to_string().as_bytes()).unwrap()
}

fn some_set(random: &mut Rng, version: u32) -> Object {
    let template = json!({
        "metadata": {"labels": pick(random, json!([{"pool": "a"}, {"pool": "a", "more": "1"}]))},
        "spec": pick(random, json!([{}, {"drainTimeout": "1m"}])),
    });
    let set = json!({
        "metadata": {
            "name": "set", "uid": "ours", "resourceVersion": version.to_string(),
            "deletionTimestamp": pick(random, json!([null, null, null, NOON])),
        },
        "spec": {
            "selector": {"matchLabels": {"pool": pick(random, json!(["a", "a", "b"]))}},
            "template": template,
            "autoPreserveFailedMachineMax": random.u32(..3),
        },
    });
    object(Kind::Set, &set)
}

fn some_machine(random: &mut Rng, version: u32) -> Object {
    let owner = |uid| json!([{"name": "set", "uid": uid, "controller": true}]);
    let labels = json!([
        {"pool": "a"}, {"pool": "a", "more": "1"}, {"pool": "b"},
        {"pool": "a", keys::UPDATE_RESULT: keys::UPDATE_SUCCESSFUL},
    ]);
    let annotations = json!([
        {}, {}, {keys::PRIORITY: "2"}, {keys::PRESERVE: keys::AUTO_PRESERVED},
        {keys::PRIORITY: "1", keys::MARKED_FOR_DELETION: NOON},
    ]);
    let phases = json!(["Running", "Running", "Available", "Pending", "Failed", "Terminating"]);
    let name = format!("m{}", random.u32(..12));
    let machine = json!({
        "metadata": {
            "name": name, "uid": name, "resourceVersion": version.to_string(),
            "deletionTimestamp": pick(random, json!([null, null, null, NOON])),
            "ownerReferences": pick(random, json!([owner("ours"), owner("ours"), owner("other"), []])),
            "labels": pick(random, labels),
            "annotations": pick(random, annotations),
        },
        "spec": pick(random, json!([{}, {"drainTimeout": "1m"}])),
        "status": {
            "currentStatus": {
                "phase": pick(random, phases),
                "preserveExpiryTime": pick(random, json!([null, null, NOON])),
            },
            "lastOperation": {"state": pick(random, json!(["Successful", "Failed"]))},
        },
    });
    object(Kind::Machine, &machine)
}

fn summary(view: &SetView) -> String {
    let census = &view.census;
    let line = |it: &Member| (it.name().to_owned(), it.machine.metadata.version(), it.fate);
    let members: Vec<_> = census.members().values().map(line).collect();
    let [present, irregular] =
        [census.present(), census.irregular()].map(|all| Vec::from_iter(all.iter().map(line)));
    let failing: Vec<_> = census.failing().map(|machine| &machine.metadata.name).collect();
    let unclaimed: Vec<_> = census.unclaimed().collect();
    format!("{:#?}", (members, present, irregular, failing, unclaimed, census.counts()))
}

#[test]
fn a_census_that_follows_changes_agrees_with_a_fresh_one() {
    let settings = Settings::default();
    for seed in 0..20 {
        let (random, mut cache, mut memory) =
            (&mut Rng::with_seed(seed), Cache::new(), Memory::new(0));
        for version in 1..200 {
            let change = match random.u32(..12) {
                kind if kind == 0 || version == 1 => cache.put(some_set(random, version), true),
                1 => cache.remove(Kind::Machine, some_machine(random, version).meta()),
                _ => cache.put(some_machine(random, version), true),
            };
            change.inspect(|change| drop(affected(&cache, &mut memory, change)));

            let now = NOON + jiff::SignedDuration::from_hours(random.i64(-1..=1));
            let facts = Facts {
                cache: &cache,
                settings: &settings,
                entropy: &Entropy::new([0; 32]),
                now,
                queued_at: now,
                took_over: now,
                thawed_at: now,
            };
            let (set, scaler_time) = (cache.sets.get("set").unwrap(), random.bool().then_some(now));
            let kept = SetView::open(facts, &mut memory, set, scaler_time);
            let mut blank = Memory::new(0);
            blank.preserved_before.clone_from(&memory.preserved_before);
            let fresh = SetView::open(facts, &mut blank, set, scaler_time);
            assert_eq!(summary(&kept), summary(&fresh), "seed {seed}, version {version}");
            kept.close(&mut memory);
        }
    }
}

#[test]
fn after_one_change_a_pass_has_one_machine_to_look_at() {
    let machine = |number: u32, version: u32| {
        let machine = json!({
            "metadata": {
                "name": format!("m{number}"), "resourceVersion": version.to_string(),
                "ownerReferences": [{"name": "set", "uid": "ours", "controller": true}],
            },
            "status": {"currentStatus": {"phase": "Running"}},
        });
        object(Kind::Machine, &machine)
    };
    let (mut cache, mut memory, settings) = (Cache::new(), Memory::new(0), Settings::default());
    let mut set = MachineSet::default();
    set.metadata.uid = "ours".to_owned();
    (1..=500).for_each(|number| drop(cache.put(machine(number, number), true)));

    let mut looked_at = |cache: &Cache, memory: &mut Memory| {
        // A resize makes no difference to how Machines are judged.
        set.spec.replicas += 1;
        let set = Arc::new(set.clone());
        let facts = Facts {
            cache,
            settings: &settings,
            entropy: &Entropy::new([0; 32]),
            now: NOON,
            queued_at: NOON,
            took_over: NOON,
            thawed_at: NOON,
        };
        let mut view = SetView::open(facts, memory, &set, None);
        let open = view.census.unchecked().len() + view.census.irregular().len();
        view.census.check_off(Marking::Current(Shield::Lower), |_| true);
        view.close(memory);
        open
    };
    assert_eq!(looked_at(&cache, &mut memory), 500);
    assert_eq!(looked_at(&cache, &mut memory), 0);
    let change = cache.put(machine(7, 501), true).unwrap();
    affected(&cache, &mut memory, &change);
    assert_eq!(looked_at(&cache, &mut memory), 1);
}
