//! Seeded runs of edits that come faster than a pool can follow.

use fastrand::Rng;

use crate::in_place::{finish_updates, in_place};
use crate::pool::*;
use crate::targeted::remove_nodes;

const CLASSES: [&str; 3] = ["small", "large", "huge"];

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ROOTSTOCK_SEEDS").map_or(15, |count| count.parse().expect("a number"))
}

fn any_class(random: &mut Rng) -> &'static str {
    CLASSES[random.usize(..CLASSES.len())]
}

fn any_strategy(random: &mut Rng, surge: u32, unavailable: u32) -> Value {
    match random.bool() {
        true => in_place("Auto", surge, unavailable),
        false => {
            rolling(surge, unavailable).with(spec(json!({"strategy": {"type": "RollingUpdate"}})))
        }
    }
}

fn disturb_host(world: &mut World, random: &mut Rng) {
    let rule = world.on_any().when(is_fleet_write).skip(random.usize(..6)).times(1);
    match random.u32(..4) {
        0 => rule.crash(),
        1 => rule.lose_reply(),
        2 => rule.delay(secs(random.u64(..20))),
        _ => rule.refuse(500, "try again"),
    }
}

fn pass_time(world: &mut World, random: &mut Rng) {
    world.run(secs(random.u64(..60)));
    finish_updates(world, "successful");
}

fn come_to_rest(world: &mut World, class: &str) {
    world.clear_rules();
    world.edit(spec(json!({"paused": false, "rollbackTo": null})).with(template_class(class)));
    for _ in 0..20 {
        world.run(mins(1));
        finish_updates(world, "successful");
    }
    world.converge(class);
    world.run(mins(10));
    world.assert_silent_for(mins(10));
}

#[test]
fn no_order_of_rollouts_rollbacks_and_pauses_breaks_the_bounds() {
    for seed in seeds() {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let (replicas, surge) = (random.u32(1..7), random.u32(..3));
        let unavailable = random.u32(u32::from(surge == 0)..3).min(replicas);
        let mut world = pool(replicas, any_strategy(random, surge, unavailable));
        let start = world.history().len();
        for _ in 0..10 {
            match random.u32(..6) {
                0 => world.edit(spec(json!({"paused": random.bool()}))),
                1 => world.edit(spec(json!({"rollbackTo": {}}))),
                2 => disturb_host(&mut world, random),
                _ => world.roll(any_class(random)),
            }
            pass_time(&mut world, random);
        }
        come_to_rest(&mut world, any_class(random));
        let seen = world.extremes_since(start);
        assert!(seen.most_present <= (replicas + surge) as usize, "{seen:?}");
        assert!(seen.least_available >= (replicas - unavailable) as usize, "{seen:?}");
    }
}

#[test]
fn whatever_is_changed_in_mid_rollout_the_pool_converges_and_falls_silent() {
    for seed in seeds() {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let mut world = plain_pool(3);
        for _ in 0..15 {
            let (machines, replicas) =
                (world.machine_names(), world.deployment("pool").spec.replicas);
            let (surge, unavailable) = (random.u32(..3), random.u32(..3));
            match (random.u32(..9), random.choice(&machines)) {
                (0, _) => world.scale(random.u32(..8)),
                (1, _) => world.edit(any_strategy(random, surge, unavailable)),
                (2, _) => world.edit(recreate()),
                (3, _) => world.edit(spec(json!({"paused": random.bool()}))),
                (4, _) => disturb_host(&mut world, random),
                (5, Some(machine)) => world.delete(Kind::Machine, machine),
                (6, Some(machine)) => {
                    remove_nodes(&mut world, &[machine], (replicas - 1).max(0) as u32)
                }
                _ => world.roll(any_class(random)),
            }
            pass_time(&mut world, random);
        }
        come_to_rest(&mut world, any_class(random));
        assert_eq!(world.cloud.live().count(), world.machine_names().len());
        assert!(!world.reasons().contains(&"FrozeMachineSet"));
        for node in world.nodes() {
            let keys = node.metadata.labels.keys().chain(node.metadata.annotations.keys());
            let is_mark = |key: &&String| key.contains("update") || key.contains("scale-down");
            assert_eq!(keys.into_iter().find(is_mark), None);
            assert!(!node.spec.unschedulable && !node.has_taint(ROLLOUT_TAINT), "{node:?}");
        }
    }
}
