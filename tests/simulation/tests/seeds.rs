//! The fixed, quick set of seeds, and the simulation's own guarantees.

use std::collections::BTreeSet;

use rootstock_simulation::prelude::*;
use rootstock_simulation::seeded;

fn assert_holds(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let run = seeded::run(seed);
        if run.breach.is_some() {
            let report = run.to_string();
            drop(run);
            panic!("{report}");
        }
    }
}

// In two halves, for two cores.
#[test]
fn the_promises_hold_for_the_first_hundred_seeds() {
    assert_holds(0..100);
}

#[test]
fn the_promises_hold_for_the_second_hundred_seeds() {
    assert_holds(100..200);
}

#[test]
fn a_seed_replays_exactly_and_differs_from_the_next() {
    let digests = || (0..10).map(|seed| seeded::run(seed).world.digests()).collect::<Vec<_>>();
    let first = digests();
    assert_eq!(first, digests());
    assert_eq!(BTreeSet::from_iter(first).len(), 10);
}

#[test]
fn a_digest_covers_bodies_secrets_and_times() {
    let digest = |zone: &str, access_key: &str, start: Duration| {
        let mut world = World::new();
        world.patch(Kind::Secret, "cloud", data("spare", access_key));
        world.run(start);
        let template = json!({"spec": {"template": annotation("zone", zone)}});
        world.apply(set("pool", 1).with(template));
        world.run(secs(1));
        world.digests()[0].clone()
    };
    let plain = digest("a", "one", secs(0));
    assert_eq!(plain, digest("a", "one", secs(0)));
    assert_ne!(plain, digest("b", "one", secs(0)));
    assert_ne!(plain, digest("a", "two", secs(0)));
    assert_ne!(plain, digest("a", "one", Duration::from_millis(1)));
}

#[test]
#[should_panic(expected = "livelock")]
fn a_host_that_is_made_to_spin_is_noticed() {
    fn fight(world: &mut World) {
        world.patch(Kind::Secret, "cloud", json!({"metadata": {"finalizers": null}}));
        world.after(Duration::from_millis(20), fight);
    }
    let mut world = World::new();
    fight(&mut world);
    world.run(mins(1));
}
