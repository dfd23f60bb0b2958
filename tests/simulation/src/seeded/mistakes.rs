//! Ordinary mistakes of operators, none of which may cost a working VM or leak one.

use fastrand::Rng;

use super::chance::{any, spell};
use super::scenario::CLASSES;
use crate::cloud::OTHER_ACCOUNT;
use crate::prelude::*;

/// Begins the name of each VM that is not the host's to end.
pub(super) const FOREIGN: &str = "foreign";
pub(super) const COPY: &str = "copy";

pub(super) fn flavour(world: &World) -> Flavour {
    let is_azure = world.json(Kind::Class, CLASSES[0])["provider"] == "Azure";
    if is_azure { Flavour::Azure } else { Flavour::Aws }
}

/// With its labels, so that a set adopts it, or without. It is deleted again after a while.
pub(super) fn copy_machine(world: &mut World, random: &mut Rng) {
    let original =
        any(world, Kind::Machine, random).filter(|it| world.machine(it).provider_id().is_some());
    let Some(original) = original else { return };
    let mut copy = as_saved(world.json(Kind::Machine, &original));
    let name = format!("{COPY}-{}", world.history().len());
    copy["metadata"]["name"] = json!(name);
    if random.bool() {
        copy["metadata"]["labels"] = Value::Null;
    }
    world.apply(copy);
    world.after(spell(random), move |world| {
        if world.exists(Kind::Machine, &name) {
            world.delete(Kind::Machine, &name);
        }
    });
}

/// From another cluster in the same account.
pub(super) fn copy_class(world: &mut World, _: &mut Rng) {
    let provider = world.json(Kind::Class, CLASSES[0])["provider"].clone();
    world.apply(
        class("borrowed")
            .with(json!({"provider": provider, "providerSpec": {"cluster": "theirs"}})),
    );
    let vm = add_foreign_vm(world);
    (vm.cluster, vm.cut_off) = ("theirs".to_owned(), true);
    vm.launched -= hours(2);
}

pub(super) fn use_other_account(world: &mut World, random: &mut Rng) {
    world.patch(Kind::Secret, "cloud", data("accessKey", OTHER_ACCOUNT));
    if let Some(name) = any(world, Kind::Machine, random).filter(|_| random.bool()) {
        world.delete(Kind::Machine, &name);
    }
    world.after(spell(random), |world| world.apply(secret("cloud")));
}

/// Another cluster has been given the same tags.
pub(super) fn share_tags(world: &mut World, _: &mut Rng) {
    let vm = add_foreign_vm(world);
    (vm.origin, vm.cut_off) = (driver::Origin::Elsewhere, true);
    vm.launched -= hours(2);
}

pub(super) fn join_by_hand(world: &mut World, _: &mut Rng) {
    add_foreign_vm(world);
}

/// User data sets a host name of its own, so that only a label can pair a Node of another scheme.
pub(super) fn rename_node(world: &mut World, _: &mut Rng) {
    let has_own_node_ids = world.cloud.has_own_node_ids;
    let vms = &mut world.cloud.vms;
    let is_booting = |vm: &crate::Vm| !vm.registered && !vm.machine_uid.is_empty();
    let Some(index) = vms.iter().rposition(is_booting).filter(|_| has_own_node_ids) else { return };
    // No host could tell that the Node which an earlier VM left under the reported name is not this one's.
    if vms[..index].iter().any(|it| it.registered && it.node_name == vms[index].node_name) {
        return;
    }
    let vm = &mut vms[index];
    let name = format!("host-{}", vm.node_name);
    vm.reported_name.get_or_insert(std::mem::replace(&mut vm.node_name, name.clone()));
    world.note(format!("a kubelet will call itself {name}"));
}

/// Within less time than the sweep needs for two looks.
pub(super) fn restore_in_steps(world: &mut World, random: &mut Rng) {
    let mut kinds = [Kind::Machine, Kind::Set, Kind::Deployment];
    random.shuffle(&mut kinds);
    world.restore_in_steps(kinds, Duration::from_millis(random.u64(1..20_000)));
}

fn add_foreign_vm(world: &mut World) -> &mut crate::Vm {
    let (name, flavour) = (format!("{FOREIGN}-{}", world.cloud.vms.len()), flavour(world));
    world.note(format!("somebody launches {name}"));
    let index = world.cloud.vms.len();
    world.cloud.add_vm(flavour, &name);
    world.cloud.nics.remove(&name);
    &mut world.cloud.vms[index]
}
