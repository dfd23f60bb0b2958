//! What is so, and how much of it the host could know.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, Node, Resource, duration, keys};
use rootstock_lifecycle::{Kind, Settings};

use crate::api::{Api, Stored};
use crate::cloud::{Cloud, Vm};
use crate::journal::Journal;
use crate::request::Request;
use crate::time::secs;

#[derive(Clone, Copy)]
pub(crate) struct Truth<'a> {
    pub api: &'a Api,
    pub cloud: &'a Cloud,
    pub journal: &'a Journal,
    /// Those that the host started with.
    pub settings: &'a Settings,
}

/// The versions of one object that the host may have had before it, newest first. `None` stands
/// for a time at which there was no such object.
pub(super) type Versions<'a> = Vec<Option<&'a Stored>>;

impl<'a> Truth<'a> {
    pub(super) fn since(self, time: Timestamp) -> Duration {
        self.api.now.duration_since(time).try_into().unwrap_or_default()
    }

    /// Whether a host may hold that `timeout` has passed since `start`. Two leaders' clocks, a late
    /// write and the rounding of stored times can each cut it short.
    pub(super) fn has_passed(self, start: Timestamp, timeout: Duration) -> bool {
        let worst = &self.journal.worst;
        self.since(start) + 2 * worst.clock_skew + worst.api_delay + secs(2) >= timeout
    }

    /// For every object of a kind, the versions that were current at some time from `from` on.
    pub(super) fn all_versions(
        self,
        kind: Kind,
        from: Timestamp,
    ) -> BTreeMap<&'a str, Versions<'a>> {
        let mut all: BTreeMap<_, _> =
            self.api.all(kind).map(|stored| (&*stored.key, vec![Some(&**stored)])).collect();
        let recent = self.api.history.iter().rev().take_while(|change| change.at >= from);
        for change in recent.filter(|change| change.after.kind() == kind) {
            let versions = all.entry(&change.after.key).or_insert_with(|| vec![None]);
            versions.push(change.before.as_deref());
        }
        all
    }

    pub(super) fn versions(self, kind: Kind, name: &str, from: Timestamp) -> Versions<'a> {
        let recent = self.api.history.iter().rev().take_while(|change| change.at >= from);
        let own = recent.filter(|change| change.after.kind() == kind && change.after.key == name);
        let present = self.api.get(kind, name).map(AsRef::as_ref);
        std::iter::once(present).chain(own.map(|change| change.before.as_deref())).collect()
    }

    /// Each version of this Machine that the host may have gone by when it sent `request`.
    pub(super) fn seen_machines(self, name: &str, request: &Request) -> Vec<&'a Machine> {
        let versions = self.versions(Kind::Machine, name, request.told_until(Kind::Machine));
        versions.into_iter().filter_map(|stored| Some(&**stored?.machine()?)).collect()
    }

    /// The versions of a Machine's Node from `from` on. A Node of another VM counts as none.
    pub(super) fn nodes_of(self, machine: &str, from: Timestamp) -> Vec<Option<&'a Node>> {
        self.vm_of(machine).map_or(vec![None], |vm| self.nodes_on(vm, from))
    }

    pub(super) fn nodes_on(self, vm: &Vm, from: Timestamp) -> Vec<Option<&'a Node>> {
        let versions = self.versions(Kind::Node, &vm.node_name, from).into_iter();
        versions.map(|stored| Some(&**stored?.node()?).filter(|node| runs_on(node, vm))).collect()
    }

    /// For a copy of a Machine, the original's.
    pub(super) fn vm_of(self, machine: &str) -> Option<&'a Vm> {
        let of_original = || {
            let id = self.api.machine(machine)?.provider_id()?;
            self.cloud.vms.iter().rfind(|vm| vm.provider_id == id)
        };
        self.cloud.vms.iter().rfind(|vm| vm.machine_name == machine).or_else(of_original)
    }

    /// Whether the host may have seen another Machine with the same VM.
    pub(super) fn has_rival(self, machine: &Machine, request: &Request) -> bool {
        let all = self.all_versions(Kind::Machine, request.told_until(Kind::Machine));
        all.into_values().flatten().filter_map(|stored| stored?.machine()).any(|other| {
            other.name() != machine.name()
                && machine.provider_id().is_some()
                && other.provider_id() == machine.provider_id()
        })
    }

    /// A creation that lands late can take the name of a Machine that was removed by force. That
    /// makes another Machine, and the VMs of the first are the sweep's. A restore makes the same one.
    pub(super) fn vms_of(self, machine: &str) -> impl Iterator<Item = &'a Vm> {
        let is_of_namesake = move |vm: &Vm| {
            let births = self.api.history.iter().filter(|change| {
                let stored = &change.after;
                change.before.is_none() && stored.kind() == Kind::Machine && stored.key == machine
            });
            let mut later =
                births.skip_while(|birth| birth.after.meta().uid != vm.machine_uid).skip(1);
            later.any(|birth| birth.by_host)
        };
        self.cloud.vms.iter().filter(move |vm| vm.machine_name == machine && !is_of_namesake(vm))
    }

    pub(super) fn vm_under(self, node: &Node) -> Option<&'a Vm> {
        self.cloud.vms.iter().rfind(|vm| runs_on(node, vm))
    }
}

/// A Node with an ID and a name of its own can be only once a person has labelled it.
pub(super) fn can_be_paired(node: &Node, vm: &Vm) -> bool {
    vm.reported_name.is_none() || node.metadata.label(keys::MACHINE_NAME).is_some()
}

fn runs_on(node: &Node, vm: &Vm) -> bool {
    node.name() == vm.node_name
        && (node.metadata.uid == vm.node_uid
            || node.spec.provider_id.eq_ignore_ascii_case(&vm.node_provider_id))
}

/// A Machine's own timeout, if it can be read, or else the flag's.
pub(super) fn timeout(own: Option<&str>, flag: Duration) -> Duration {
    own.and_then(|text| duration::parse(text).ok()).unwrap_or(flag)
}

pub(super) fn is_restored(machine: &Machine, node: &Node) -> bool {
    node.metadata.created() < machine.metadata.created()
}
