//! `rootstock.dev/hold`. Any value holds.

use std::fmt;

use rootstock_api::{Machine, MachineSet, Meta, keys};

use crate::{Cache, Cause, Kind, Wait};

const LONGEST_REASON: usize = 200;

#[derive(Clone, Copy)]
pub struct Hold<'a> {
    kind: Kind,
    name: &'a str,
    reason: &'a str,
}

impl<'a> Hold<'a> {
    pub fn on(kind: Kind, meta: &'a Meta) -> Option<Self> {
        let reason = meta.annotation(keys::HOLD)?.trim();
        let reason = &reason[..reason.floor_char_boundary(LONGEST_REASON)];
        Some(Self { kind, name: &meta.name, reason })
    }
}

impl fmt::Display for Hold<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} is held", self.kind.name(), self.name)?;
        if self.reason.is_empty() { Ok(()) } else { write!(out, " ({})", self.reason) }
    }
}

impl From<Hold<'_>> for Wait {
    fn from(hold: Hold) -> Self {
        Cause::Held(hold.to_string()).into()
    }
}

impl Cache {
    /// Any hold that the Machine is under.
    pub fn hold_over<'a>(&'a self, machine: &'a Machine) -> Option<Hold<'a>> {
        let meta = &machine.metadata;
        let of_pool = || match self.set_of(meta) {
            Some(set) => self.hold_on_pool(set),
            None => Hold::on(Kind::Deployment, &self.suitor_of(meta)?.metadata),
        };
        (self.own_hold(machine).or_else(of_pool))
            .or_else(|| self.hold_on_class(&machine.spec.class.name))
            .or_else(|| self.hold_on_class(meta.annotation(keys::FIRST_CLASS)?))
    }

    /// On the Machine, its Node, or another Machine with the same VM.
    pub fn own_hold<'a>(&'a self, machine: &'a Machine) -> Option<Hold<'a>> {
        let on_node = || Hold::on(Kind::Node, &self.node_of(machine)?.metadata);
        Hold::on(Kind::Machine, &machine.metadata)
            .or_else(|| self.held_nodes().next().and_then(|_| on_node()))
            .or_else(|| {
                self.rivals_of(machine).find_map(|it| Hold::on(Kind::Machine, &it.metadata))
            })
    }

    /// A hold that all Machines of the set are under.
    pub fn hold_over_set<'a>(&'a self, set: &'a MachineSet) -> Option<Hold<'a>> {
        self.hold_on_pool(set).or_else(|| self.hold_on_class(&set.spec.template.spec.class.name))
    }

    pub fn hold_on_class(&self, name: &str) -> Option<Hold<'_>> {
        Hold::on(Kind::Class, &self.classes.get(name)?.metadata)
    }

    /// Upstream copies a deployment's annotations to its sets and never removes them, so a set's
    /// own counts only if it has no deployment.
    fn hold_on_pool<'a>(&'a self, set: &'a MachineSet) -> Option<Hold<'a>> {
        match self.deployment_of(set) {
            Some(deployment) => Hold::on(Kind::Deployment, &deployment.metadata),
            None => Hold::on(Kind::Set, &set.metadata),
        }
    }
}

/// Whether a hold has come, gone or changed between two states of an object.
pub fn has_changed(before: Option<&Meta>, after: Option<&Meta>) -> bool {
    let [before, after] = [before, after].map(|meta| meta?.annotation(keys::HOLD));
    before != after
}
