//! What users, the cloud, the clusters and the host's own life do during the storm.

use std::sync::Arc;

use fastrand::Rng;
use jiff::SignedDuration;
use rootstock_api::MachineDeployment;

use super::bounds::{CLOCK_SKEW, HIDDEN_AFTER_LAUNCH, WATCH_LAG};
use super::chance::{LONGEST, any, spell};
use super::scenario::CLASSES;
use super::{mistakes, steering};
use crate::prelude::*;

type Episode = fn(&mut World, &mut Rng);

/// With their weights.
const EPISODES: [(u32, Episode); 46] = [
    (4, scale),
    (5, roll),
    (1, pause),
    (4, delete_machine),
    (1, delete_node),
    (1, remove_by_autoscaler),
    (1, erase_machine),
    (1, delete_pool),
    (2, |world, _| world.restore()),
    (3, interrupt_launch),
    (1, strays_in_the_dark),
    (4, end_vm),
    (2, hide_young_vm),
    (2, flicker),
    (1, hide_the_cloud_too),
    (3, partition),
    (1, sicken_node),
    (2, spoil_launches),
    (2, fail_one_call),
    (1, throttle),
    (2, leave_strays),
    (2, stop_api),
    (4, disturb_watch),
    (4, change_leader),
    (1, swap_driver),
    (1, lose_step_state),
    (1, block_evictions),
    (2, preserve),
    (1, edit_class),
    (2, mistakes::copy_machine),
    (1, mistakes::copy_class),
    (2, mistakes::use_other_account),
    (1, mistakes::share_tags),
    (1, mistakes::join_by_hand),
    (2, mistakes::rename_node),
    (2, mistakes::restore_in_steps),
    (5, steering::request_replacement),
    (5, steering::hold),
    (4, steering::set_window),
    (2, steering::limit_age),
    (3, steering::drift),
    (2, steering::edit_tags),
    (3, steering::announce),
    (2, steering::add_hook),
    (3, steering::run_out),
    (3, steering::silence_a_pool),
];

/// Short gaps land in the middle of what the last episode began.
pub(super) fn gap(random: &mut Rng) -> Duration {
    let longest = [500, 8_000, 60_000, 240_000][random.usize(..4)];
    Duration::from_millis(random.u64(..longest))
}

pub(super) fn stage_one(world: &mut World, random: &mut Rng) {
    let mut ticket = random.u32(..EPISODES.iter().map(|(weight, _)| weight).sum::<u32>());
    for (weight, episode) in EPISODES {
        if ticket < weight {
            return episode(world, random);
        }
        ticket -= weight;
    }
}

fn any_live_vm(world: &World, random: &mut Rng) -> Option<usize> {
    random.choice(
        (0..world.cloud.vms.len())
            .filter(|index| world.cloud.vms[*index].is_live())
            .collect::<Vec<_>>(),
    )
}

fn any_pool(world: &World, random: &mut Rng) -> Option<Arc<MachineDeployment>> {
    any(world, Kind::Deployment, random).map(|name| world.deployment(&name))
}

fn edit_pool(world: &mut World, name: &str, patch: Value) {
    if world.exists(Kind::Deployment, name) {
        world.patch(Kind::Deployment, name, patch);
    }
}

fn scale(world: &mut World, random: &mut Rng) {
    let Some(pool) = any_pool(world, random) else { return };
    edit_pool(world, pool.name(), json!({"spec": {"replicas": random.u32(..=4)}}));
}

fn roll(world: &mut World, random: &mut Rng) {
    let Some(pool) = any_pool(world, random) else { return };
    let other = CLASSES[usize::from(pool.spec.template.spec.class.name == CLASSES[0])];
    let patch = if random.u32(..6) == 0 {
        json!({"spec": {"rollbackTo": {}}})
    } else {
        template_class(other)
    };
    edit_pool(world, pool.name(), patch);
}

fn pause(world: &mut World, random: &mut Rng) {
    let Some(pool) = any_pool(world, random) else { return };
    edit_pool(world, pool.name(), json!({"spec": {"paused": true}}));
    let resume =
        move |world: &mut World| edit_pool(world, pool.name(), json!({"spec": {"paused": null}}));
    world.after(spell(random), resume);
}

fn preserve(world: &mut World, random: &mut Rng) {
    let Some(name) = any(world, Kind::Machine, random) else { return };
    let wish = if random.bool() { "now" } else { "when-failed" };
    world.patch(Kind::Machine, &name, annotation(keys::PRESERVE, wish));
    if random.bool() {
        roll(world, random);
    }
}

fn edit_class(world: &mut World, random: &mut Rng) {
    let class = CLASSES[random.usize(..CLASSES.len())];
    world.patch(Kind::Class, class, json!({"providerSpec": {"image": random.u32(..)}}));
}

fn delete_machine(world: &mut World, random: &mut Rng) {
    let Some(name) = any(world, Kind::Machine, random) else { return };
    if random.u32(..5) == 0 {
        world.patch(Kind::Machine, &name, label(keys::FORCE_DELETION, "True"));
    }
    world.delete(Kind::Machine, &name);
}

fn delete_node(world: &mut World, random: &mut Rng) {
    if let Some(name) = any(world, Kind::Node, random) {
        world.delete(Kind::Node, &name);
    }
}

fn remove_by_autoscaler(world: &mut World, random: &mut Rng) {
    let Some(pool) = any_pool(world, random) else { return };
    let replicas = pool.spec.replicas;
    let Some(name) = any(world, Kind::Machine, random).filter(|_| replicas > 0) else { return };
    let now = rootstock_api::whole_seconds(world.now());
    let patch = json!({"spec": {"replicas": replicas - 1}})
        .with(annotation(
            "node.machine.sapcloud.io/trigger-deletion-by-mcm",
            format!("{name}~{now}"),
        ))
        .with(annotation(
            "machine.sapcloud.io/last-deployment-replica-change-by-scaler-time",
            now.to_string(),
        ));
    edit_pool(world, pool.name(), patch);
}

fn erase_machine(world: &mut World, random: &mut Rng) {
    if let Some(name) = any(world, Kind::Machine, random) {
        world.erase(Kind::Machine, &name);
    }
}

/// Not while what was restored awaits adoption: nothing would tie it to the deployment.
fn delete_pool(world: &mut World, random: &mut Rng) {
    let are_owned = world
        .all(Kind::Set)
        .chain(world.all(Kind::Machine))
        .all(|child| child.meta().controller().is_some());
    if let Some(pool) = any(world, Kind::Deployment, random).filter(|_| are_owned) {
        world.delete(Kind::Deployment, &pool);
    }
}

/// Launches go unanswered, and in the midst of one its Machine is deleted or restored.
fn interrupt_launch(world: &mut World, random: &mut Rng) {
    let (wait, restores) = (secs(random.u64(1..40)), random.bool());
    let until = world.now() + wait;
    world.note("launches go unanswered");
    world.on(Verb::CreateVm).when(move |request| request.sent < until).lose_reply();
    delete_machine(world, random);
    world.after(wait, move |world| {
        let waiting = world.machines().into_iter().find(|machine| machine.provider_id().is_none());
        match waiting {
            _ if restores => world.restore(),
            Some(machine) => world.delete(Kind::Machine, machine.name()),
            None => {}
        }
    });
}

/// A new leader finds strays at once, and may lose a watch before it looks again.
fn strays_in_the_dark(world: &mut World, random: &mut Rng) {
    leave_strays(world, random);
    world.restart();
    world.after(secs(random.u64(..70)), |world| world.break_watch(Kind::Machine));
    world.after(mins(3), |world| world.resume_watch(Kind::Machine));
}

fn end_vm(world: &mut World, random: &mut Rng) {
    let Some(index) = any_live_vm(world, random) else { return };
    let life = [Life::Dead, Life::Dead, Life::Gone, Life::Stopped][random.usize(..4)];
    world.cloud.touch(index).life = life;
    world.note(format!("the VM of {} is {life:?}", world.cloud.vms[index].machine_name));
}

fn hide_young_vm(world: &mut World, _: &mut Rng) {
    let now = world.now();
    let Some(vm) = world.cloud.vms.last_mut().filter(|vm| now < vm.launched + HIDDEN_AFTER_LAUNCH)
    else {
        return;
    };
    vm.hidden_until = vm.launched + HIDDEN_AFTER_LAUNCH;
    let text = format!("the cloud hides the VM of {} again", vm.machine_name);
    world.note(text);
}

/// Kubelets fall silent, and for a while the cloud denies VMs that are well.
fn flicker(world: &mut World, random: &mut Rng) {
    partition(world, random);
    let from = world.now() + world.cluster.node_grace;
    let until = from + secs(random.u64(..90));
    world.note("the cloud will deny all VMs for a moment");
    let is_meant = move |request: &Request| {
        (from..until).contains(&request.sent)
            && request.machine().is_some_and(|machine| machine.provider_id.is_some())
    };
    world.on(Verb::VmStatus).when(is_meant).answer(driver::Answer::Status(None));
}

fn hide_the_cloud_too(world: &mut World, random: &mut Rng) {
    partition(world, random);
    let until = world.now() + mins(4);
    world.note("the cloud cannot be asked about VMs");
    world
        .on(Verb::VmStatus)
        .when(move |request| request.sent < until)
        .fail(Code::NotFound, "no such endpoint");
}

fn partition(world: &mut World, random: &mut Rng) {
    let Some(one) = any_live_vm(world, random) else { return };
    let victims = if random.bool() { one..one + 1 } else { 0..world.cloud.vms.len() };
    let who = if victims.len() == 1 {
        world.cloud.vms[one].machine_name.clone()
    } else {
        "all VMs".to_owned()
    };
    let set = move |world: &mut World, cut_off: bool| {
        world.note(format!("the kubelet of {who} is {}", if cut_off { "cut off" } else { "back" }));
        victims.clone().for_each(|index| world.cloud.touch(index).cut_off = cut_off);
    };
    set(world, true);
    world.after(LONGEST.mul_f64(random.f64().sqrt()), move |world| set(world, false));
}

fn sicken_node(world: &mut World, random: &mut Rng) {
    if let Some(name) = any(world, Kind::Node, random) {
        world.note(format!("the kernel of {name} deadlocks"));
        world.set_condition(&name, "KernelDeadlock", "True");
    }
}

fn spoil_launches(world: &mut World, random: &mut Rng) {
    let ways = [
        Launching::NoCapacity,
        Launching::Dies,
        Launching::DiesForLackOfCapacity,
        Launching::NeverJoins,
    ];
    world.cloud.launching = ways[random.usize(..ways.len())];
    world.note(format!("launches: {:?}", world.cloud.launching));
    world.after(spell(random), |world| {
        world.note("launches work");
        world.cloud.launching = Launching::Works;
    });
}

fn fail_one_call(world: &mut World, random: &mut Rng) {
    let verb =
        [Verb::InitializeVm, Verb::InitializeVm, Verb::VmStatus, Verb::DeleteVm, Verb::ListVms]
            [random.usize(..5)];
    let may_be_not_found = verb != Verb::DeleteVm && random.bool();
    let until = world.now() + spell(random);
    world.note(format!("{verb:?} fails for a while"));
    let code = if may_be_not_found { Code::NotFound } else { Code::InvalidArgument };
    world.on(verb).when(move |request| request.sent < until).fail(code, "a fault of the cloud's");
}

fn throttle(world: &mut World, random: &mut Rng) {
    world.note("the cloud throttles");
    world.cloud.pace = Some(secs(random.u64(1..30)));
    world.after(spell(random), |world| world.cloud.pace = None);
}

fn leave_strays(world: &mut World, random: &mut Rng) {
    let flavour = mistakes::flavour(world);
    let (age, has_node) =
        (if random.bool() { hours(1) } else { Duration::ZERO }, random.u32(..4) == 0);
    for _ in 0..[1, 1, 3][random.usize(..3)] {
        let name = format!("stray-{}", world.cloud.vms.len());
        world.note(format!("the VM {name} turns up, {age:?} old"));
        let vm = world.cloud.add_vm(flavour, &name);
        vm.launched -= age;
        if has_node {
            vm.origin = driver::Origin::Here;
        } else {
            vm.life = Life::Stopped;
        }
    }
}

fn stop_api(world: &mut World, random: &mut Rng) {
    let cluster = if random.bool() { Cluster::Control } else { Cluster::Target };
    world.stop_api(cluster);
    world.after(spell(random), move |world| world.start_api(cluster));
}

/// Kinds lag apart, so the host sees their changes out of order.
fn disturb_watch(world: &mut World, random: &mut Rng) {
    let kinds = [
        Kind::Machine,
        Kind::Machine,
        Kind::Node,
        Kind::Node,
        Kind::Set,
        Kind::Deployment,
        Kind::Pod,
        Kind::Class,
    ];
    let kind = kinds[random.usize(..kinds.len())];
    if random.bool() {
        return world.lag_watch(kind, WATCH_LAG.mul_f64(random.f64()));
    }
    let (unnoticed, relists) = (WATCH_LAG.mul_f64(random.f64()), random.bool());
    world.silence_watch(kind);
    world.after(unnoticed, move |world| world.break_watch(kind));
    world.after(unnoticed + spell(random).min(LONGEST - WATCH_LAG), move |world| {
        if relists { world.relist(kind) } else { world.resume_watch(kind) }
    });
}

fn change_leader(world: &mut World, random: &mut Rng) {
    let limit = CLOCK_SKEW.as_secs() as i64;
    let skew =
        SignedDuration::from_secs(if random.bool() { 0 } else { random.i64(-limit..=limit) });
    world.stop_host();
    let vacancy = if random.bool() { Duration::ZERO } else { spell(random) };
    world.after(vacancy, move |world| world.start_host_with_skew(skew));
}

fn swap_driver(world: &mut World, _: &mut Rng) {
    let provider =
        world.json(Kind::Class, CLASSES[0])["provider"].as_str().unwrap_or_default().to_lowercase();
    world.swap_driver(&provider);
}

fn lose_step_state(world: &mut World, random: &mut Rng) {
    let state = if random.bool() { Value::Null } else { "from another version".into() };
    for machine in
        world.machines().iter().filter(|machine| !machine.status.last_known_state.is_empty())
    {
        world.patch(Kind::Machine, machine.name(), json!({"status": {"lastKnownState": state}}));
    }
    world.restart();
}

fn block_evictions(world: &mut World, random: &mut Rng) {
    if world.exists(Kind::Budget, "web") {
        let allow = |count: u32| json!({"spec": {"maxUnavailable": count}});
        world.patch(Kind::Budget, "web", allow(0));
        world.after(spell(random), move |world| world.patch(Kind::Budget, "web", allow(1)));
    }
}
