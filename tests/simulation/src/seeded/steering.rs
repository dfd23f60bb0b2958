//! What the people on call ask for, and what the cloud announces.

use fastrand::Rng;
use jiff::Timestamp;

use super::chance::{LONGEST, any, spell};
use super::scenario::CLASSES;
use crate::prelude::*;

/// What would keep a fleet from ever settling.
const STANDING: [&str; 4] = [keys::HOLD, keys::WINDOW, keys::MAX_AGE, keys::ON_DRIFT];

pub(super) fn request_replacement(world: &mut World, random: &mut Rng) {
    let kind = if random.u32(..4) == 0 { Kind::Node } else { Kind::Machine };
    let Some(name) = any(world, kind, random) else { return };
    world.patch(kind, &name, annotation(keys::REPLACE, "on request"));
    if random.u32(..4) == 0 {
        withdraw_later(world, kind, name, keys::REPLACE.to_owned(), random);
    }
}

pub(super) fn hold(world: &mut World, random: &mut Rng) {
    let kind = [Kind::Machine, Kind::Node, Kind::Deployment, Kind::Class][random.usize(..4)];
    let Some(name) = any(world, kind, random) else { return };
    world.patch(kind, &name, annotation(keys::HOLD, "an incident"));
    withdraw_later(world, kind, name, keys::HOLD.to_owned(), random);
}

/// One that opens within minutes, that is about to close, or that cannot be read.
pub(super) fn set_window(world: &mut World, random: &mut Rng) {
    let Some(pool) = any(world, Kind::Deployment, random) else { return };
    let edge = world.now() + mins(1) + spell(random);
    let show = |time: Timestamp| time.strftime("%H:%M").to_string();
    let window = match random.u32(..5) {
        0 => "at night".to_owned(),
        1 => format!("23:00-{}", show(edge)),
        _ => format!("{}-{}", show(edge), show(edge + mins(random.u64(1..6)))),
    };
    world.patch(Kind::Deployment, &pool, annotation(keys::WINDOW, window));
}

pub(super) fn limit_age(world: &mut World, random: &mut Rng) {
    let Some(pool) = any(world, Kind::Deployment, random) else { return };
    world.patch(Kind::Deployment, &pool, annotation(keys::MAX_AGE, "12m"));
}

/// By an edit of the class, or of the VM behind the host's back.
pub(super) fn drift(world: &mut World, random: &mut Rng) {
    if let Some(pool) = any(world, Kind::Deployment, random) {
        world.patch(Kind::Deployment, &pool, annotation(keys::ON_DRIFT, "replace"));
    }
    match random.choice(0..world.cloud.vms.len()).filter(|_| random.bool()) {
        Some(index) => world.cloud.vms[index].size = "by hand".to_owned(),
        None => edit_class(world, json!({"size": random.u32(..3).to_string()}), random),
    }
}

pub(super) fn edit_tags(world: &mut World, random: &mut Rng) {
    let mut value = || random.bool().then(|| random.u32(..2).to_string());
    let tags = json!({"tags": {"team": value(), "cost": value()}});
    edit_class(world, tags, random);
}

pub(super) fn announce(world: &mut World, random: &mut Rng) {
    let Some(index) = random.choice(0..world.cloud.vms.len()) else { return };
    let lead = [None, Some(mins(2)), Some(mins(13)), Some(hours(99))][random.usize(..4)];
    let ends = lead.map(|lead| world.now() + lead);
    world.cloud.vms[index].notice = Some(("its host is failing".to_owned(), ends));
    world.note(format!(
        "the cloud gives {} notice of {lead:?}",
        world.cloud.vms[index].machine_name
    ));
    if lead == Some(mins(2)) {
        world.after(mins(2), move |world| {
            let vm = world.cloud.touch(index);
            vm.life = if vm.is_live() { Life::Dead } else { vm.life };
        });
    }
}

pub(super) fn add_hook(world: &mut World, random: &mut Rng) {
    let Some(name) = any(world, Kind::Machine, random) else { return };
    let prefix = if random.bool() { keys::PRE_DRAIN_HOOK } else { keys::PRE_TERMINATE_HOOK };
    let key = format!("{prefix}backup");
    world.patch(Kind::Machine, &name, annotation(&key, format!("{}s", random.u32(1..600))));
    if random.bool() {
        world.delete(Kind::Machine, &name);
    }
    if random.bool() {
        withdraw_later(world, Kind::Machine, name, key, random);
    }
}

/// One or both of a pool's classes run out, and each stands in for the other.
pub(super) fn run_out(world: &mut World, random: &mut Rng) {
    let [small, large, _] = CLASSES;
    world.patch(
        Kind::Class,
        small,
        annotation(keys::FALLBACK_CLASSES, format!("missing, {large}")),
    );
    world.patch(Kind::Class, large, annotation(keys::FALLBACK_CLASSES, small));
    for class in [small, large].into_iter().take(random.usize(1..=2)) {
        let way = if random.u32(..4) == 0 {
            Launching::DiesForLackOfCapacity
        } else {
            Launching::NoCapacity
        };
        world.note(format!("launches of {class}: {way:?}"));
        world.cloud.launching_by_class.insert(class.to_owned(), way);
        world.after(spell(random), move |world| _ = world.cloud.launching_by_class.remove(class));
    }
    if let Some(name) = any(world, Kind::Machine, random) {
        world.delete(Kind::Machine, &name);
    }
}

/// For longer than the health timeout, and new Nodes may be cut off too.
pub(super) fn silence_a_pool(world: &mut World, random: &mut Rng) {
    world.note("all kubelets are cut off for long");
    let victims = 0..world.cloud.vms.len();
    victims.clone().for_each(|index| world.cloud.touch(index).cut_off = true);
    if random.bool() {
        world.cloud.launching =
            if random.bool() { Launching::NeverJoins } else { Launching::NoCapacity };
        world.after(LONGEST, |world| world.cloud.launching = Launching::Works);
    }
    if random.bool() {
        world.after(LONGEST, move |world| {
            victims.for_each(|index| world.cloud.touch(index).cut_off = false)
        });
    }
}

/// Also what a restore or a copy has kept from being withdrawn.
pub(super) fn withdraw_all(world: &mut World) {
    for kind in [Kind::Machine, Kind::Node, Kind::Deployment, Kind::Class] {
        let bears =
            |it: &&crate::Stored| STANDING.iter().any(|key| it.meta().annotation(key).is_some());
        for name in Vec::from_iter(world.all(kind).filter(bears).map(|it| it.key.clone())) {
            let patch = STANDING.iter().fold(json!({}), |mut patch, key| {
                patch["metadata"]["annotations"][key] = Value::Null;
                patch
            });
            world.patch(kind, &name, patch);
        }
    }
}

fn edit_class(world: &mut World, fields: Value, random: &mut Rng) {
    world.patch(Kind::Class, CLASSES[random.usize(..2)], json!({"providerSpec": fields}));
}

fn withdraw_later(world: &mut World, kind: Kind, name: String, key: String, random: &mut Rng) {
    world.after(spell(random), move |world| {
        if world.exists(kind, &name) {
            world.patch(kind, &name, annotation(&key, Value::Null));
        }
    });
}
