//! The pool, the cloud and the cluster that a seed starts with.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;

use crate::prelude::*;

const POOLS: [&str; 2] = ["pool", "second"];
pub(super) const CLASSES: [&str; 3] = ["small", "large", "huge"];

pub(super) struct Scenario {
    pub episodes: usize,
    entropy: u64,
    flavour: Flavour,
    pools: Vec<Value>,
    honours_keys: bool,
    has_own_node_ids: bool,
    has_pods: bool,
    registers_tainted: bool,
    removes_dead_nodes: bool,
    tells_age: bool,
    provider_id_lag: Duration,
    visibility_lag: Duration,
    boot_time: Duration,
}

impl Scenario {
    pub(super) fn draw(random: &mut Rng) -> Self {
        let mut one_of = |choices: &[u64]| secs(choices[random.usize(..choices.len())]);
        let (provider_id_lag, visibility_lag, boot_time) =
            (one_of(&[0, 0, 10]), one_of(&[0, 3, 20, 100]), one_of(&[2, 20, 50, 130]));
        Self {
            episodes: random.usize(4..=12),
            entropy: random.u64(..),
            flavour: if random.u32(..3) == 0 { Flavour::Azure } else { Flavour::Aws },
            pools: (0..[1, 1, 1, 2][random.usize(..4)]).map(|index| pool(index, random)).collect(),
            honours_keys: random.u32(..4) > 0,
            has_own_node_ids: random.u32(..5) == 0,
            has_pods: random.bool(),
            registers_tainted: random.bool(),
            removes_dead_nodes: random.u32(..3) == 0,
            tells_age: random.bool(),
            provider_id_lag,
            visibility_lag,
            boot_time,
        }
    }

    /// Timeouts are shorter than the defaults, so that more of them pass during the storm.
    pub(super) fn build(&self) -> World {
        let (creation_timeout, health_timeout, drain_timeout) = (mins(12), mins(5), mins(8));
        let mut world = World::with_settings(Settings {
            creation_timeout,
            health_timeout,
            drain_timeout,
            preserve_timeout: mins(15),
            ..Settings::default()
        });
        (world.cloud.visibility_lag, world.cloud.boot_time) = (self.visibility_lag, self.boot_time);
        world.cloud.tells_age = self.tells_age;
        (world.cloud.honours_keys, world.cloud.scopes_keys) = (self.honours_keys, true);
        world.cloud.has_own_node_ids = self.has_own_node_ids;
        world.cluster.provider_id_lag = self.provider_id_lag;
        world.cluster.removes_dead_nodes = self.removes_dead_nodes;
        if self.registers_tainted {
            world.cluster.taints.push(json!({"key": keys::STARTUP_TAINT, "effect": "NoSchedule"}));
        }
        for name in CLASSES {
            world.apply(class(name).with(
                json!({"provider": format!("{:?}", self.flavour), "providerSpec": {"size": "0"}}),
            ));
        }
        if self.has_pods {
            world.add_volume("data");
            world.apply(
                pod("db", "")
                    .with(controlled_by("StatefulSet"))
                    .with(mounting(&["data"]))
                    .with(label("app", "web")),
            );
            world.apply(pod("web", "").with(controlled_by("ReplicaSet")));
            world.apply(budget("web", "web", 1));
        }
        self.pools.iter().for_each(|pool| world.apply(pool.clone()));
        world.host.entropy = self.entropy;
        world.restart();
        world
    }
}

fn pool(index: usize, random: &mut Rng) -> Value {
    let name = POOLS[index];
    let mut pool =
        deployment(name, random.u32(1..=3 - index as u32)).with(template_class(CLASSES[2 * index]));
    let spec = &mut pool["spec"];
    spec["strategy"] = strategy(random);
    spec["autoPreserveFailedMachineMax"] = json!(u32::from(random.u32(..6) == 0));
    let by_expression =
        json!({"matchExpressions": [{"key": "app", "operator": "In", "values": [name]}]});
    (spec["template"]["metadata"]["labels"], spec["selector"]) = match random.u32(..5) {
        0 => (json!({"app": name}), json!({"matchLabels": {"app": name}})),
        // Both pools may have one value for the label `name`.
        1 => (json!({"app": name, "name": "workers"}), by_expression),
        _ => return pool,
    };
    pool
}

fn strategy(random: &mut Rng) -> Value {
    let mut bound = |counts, percents: &[u32]| {
        if random.u32(..3) == 0 {
            json!(format!("{}%", percents[random.usize(..percents.len())]))
        } else {
            json!(random.u32(counts))
        }
    };
    // With up to four Machines, these round to every count, and some to none at all.
    let surge = bound(0..=2, &[0, 10, 34, 50, 100]);
    let unavailable = if surge == 0 || surge == "0%" {
        bound(1..=1, &[10, 34, 50, 75, 100])
    } else {
        bound(0..=1, &[0, 10, 34, 50, 75, 100])
    };
    let bounds = json!({"maxSurge": surge, "maxUnavailable": unavailable});
    match random.u32(..9) {
        8 => json!({}),
        0 => json!({"type": "Recreate"}),
        1 => {
            json!({"type": "InPlaceUpdate", "inPlaceUpdate": bounds.with(json!({"orchestrationType": "Auto"}))})
        }
        _ => json!({"type": "RollingUpdate", "rollingUpdate": bounds}),
    }
}

/// Plays Gardener's agents: updates a Node that is ready for it, and lifts the taint that follows.
pub(super) fn serve_nodes(world: &mut World, changes_served: &mut usize) {
    while let Some(change) = world.history().get(*changes_served) {
        *changes_served += 1;
        if change.after.node().is_some_and(|node| agents_patch(node).is_some()) {
            let name = change.after.key.clone();
            world.after(secs(20), move |world| {
                if let Some(patch) = world.api.node(&name).and_then(|node| agents_patch(node)) {
                    world.patch(Kind::Node, &name, patch);
                }
            });
        }
    }
}

fn agents_patch(node: &rootstock_api::Node) -> Option<Value> {
    let awaits_update =
        node.condition("InPlaceUpdate").is_some_and(|state| state.reason == "ReadyForUpdate")
            && node.metadata.label(keys::SELECTED_FOR_UPDATE).is_some()
            && node.metadata.label(keys::UPDATE_RESULT).is_none();
    if awaits_update && node.is_ready() {
        return Some(label(keys::UPDATE_RESULT, "successful"));
    }
    node.has_taint(keys::CRITICAL_COMPONENTS_TAINT).then(|| {
        let others: Vec<_> = node
            .spec
            .taints
            .iter()
            .filter(|taint| taint.key != keys::CRITICAL_COMPONENTS_TAINT)
            .collect();
        json!({"spec": {"taints": others}})
    })
}

impl fmt::Display for Scenario {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { flavour, pools, visibility_lag, boot_time, provider_id_lag, .. } = self;
        for spec in pools.iter().map(|pool| &pool["spec"]) {
            write!(out, "{} by {}, {}; ", spec["replicas"], spec["selector"], spec["strategy"])?;
        }
        write!(out, "on {flavour:?}, VMs show after {visibility_lag:?} and boot in {boot_time:?}")?;
        let traits = [
            (self.has_pods, "pods under a budget"),
            (self.registers_tainted, "Nodes register tainted"),
            (!provider_id_lag.is_zero(), "Nodes get their IDs late"),
            (self.removes_dead_nodes, "dead Nodes are deleted"),
            (!self.honours_keys, "launches cannot be repeated"),
            (self.has_own_node_ids, "Nodes have IDs of their own scheme"),
            (!self.tells_age, "listings tell no age"),
        ];
        traits.iter().filter(|(holds, _)| *holds).try_for_each(|(_, text)| write!(out, "; {text}"))
    }
}
