//! Ending the VM of a deleted Machine, and removing its Node.

use std::sync::Arc;

use jiff::Timestamp;
use rootstock_api::{Machine, Node, keys};

use super::cut::disturb;
use super::permit::{Permit, VmPermit};
use crate::pairing::earliest_launch;
use crate::policy::hooks;
use crate::{Cause, Facts, Kind, Wait};

/// A deleted Machine, and how far its deletion has come.
pub struct Deletion<'a> {
    pub machine: &'a Machine,
    pub node: Option<&'a Node>,
    /// This process has drained a Node for it.
    pub drained: bool,
    /// By a person, with the label `force-deletion`.
    pub forced: bool,
    /// From when the hooks before its drain count, and those after. `None` if it obeys none.
    pub hooks_from: Option<(Timestamp, Timestamp)>,
    pub drain_deadline: Timestamp,
    pub vm: VmSign<'a>,
}

/// What is known of the VM of a Machine that has no Node.
#[derive(Clone, Copy)]
pub enum VmSign<'a> {
    /// There is none, or it has ended.
    Lifeless,
    /// With its provider ID, if that is known.
    MayRun(Option<&'a str>),
}

/// A wanted Machine with the same VM, to which a deleted one leaves that VM and its Node.
pub fn heir<'a>(facts: Facts<'a>, machine: &'a Machine) -> Option<&'a Arc<Machine>> {
    facts.cache.rivals_of(machine).find(|rival| !rival.metadata.is_deleting())
}

/// Of several deleted Machines with one VM, the oldest drains and ends it.
fn own_claim(facts: Facts, machine: &Machine) -> Result<(), Wait> {
    let rival = facts.cache.senior_rival_of(machine).or_else(|| heir(facts, machine));
    rival.map_or(Ok(()), |rival| Err(Cause::OtherClaimant(rival.metadata.name.clone()).into()))
}

pub fn begin_drain(facts: Facts, deletion: &Deletion) -> Result<(), Wait> {
    disturb(facts, deletion.machine)?;
    own_claim(facts, deletion.machine)?;
    await_hooks(facts, deletion.machine, keys::PRE_DRAIN_HOOK, deletion.hooks_from.map(|it| it.0))
}

fn await_hooks(
    facts: Facts,
    machine: &Machine,
    prefix: &str,
    since: Option<Timestamp>,
) -> Result<(), Wait> {
    let Some(since) = since else { return Ok(()) };
    let mut waits = hooks::limits(&machine.metadata, prefix).map(|(key, limit)| Wait {
        cause: Cause::Hook(key.to_owned()),
        until: limit.map(|limit| since + limit),
    });
    waits.find(|wait| wait.until.is_none_or(|until| facts.now < until)).map_or(Ok(()), Err)
}

pub fn end_vm(facts: Facts, deletion: &Deletion) -> Result<VmPermit, Wait> {
    begin_drain(facts, deletion)?;
    if deletion.node.is_none() {
        rule_out_unseen_node(facts, deletion)?;
        rule_out_unpaired_node(facts, deletion)?;
    }
    let since = deletion.hooks_from.map(|it| it.1);
    await_hooks(facts, deletion.machine, keys::PRE_TERMINATE_HOOK, since)?;
    Ok(VmPermit(()))
}

/// Its pods would go undrained. That is waited for as long as a drain would be.
fn rule_out_unpaired_node(facts: Facts, deletion: &Deletion) -> Result<(), Wait> {
    let Deletion { machine, drained, forced, drain_deadline, vm, .. } = *deletion;
    let has_had_node = drained || !machine.status.conditions.is_empty();
    match vm {
        VmSign::MayRun(id) if !has_had_node && !forced && facts.now < drain_deadline => {
            let Some(node) = facts.cache.stray_nodes(id, earliest_launch(machine)).next() else {
                return Ok(());
            };
            Err(Cause::UnpairedNode(node.metadata.name.clone()).until(drain_deadline))
        }
        _ => Ok(()),
    }
}

/// The next write that removes a Node of the Machine, or of the VMs that the cloud has `ended`.
/// `None` once none is left, and the Machine may go.
pub fn remove_node(
    facts: Facts,
    deletion: &Deletion,
    ended: &[String],
) -> Result<Option<Permit>, Wait> {
    disturb(facts, deletion.machine)?;
    let ids = ended.iter().map(String::as_str).chain(deletion.machine.provider_id());
    let of_vms = ids.flat_map(|id| facts.cache.nodes_of_vm(id)).map(AsRef::as_ref);
    let permit = deletion.node.into_iter().chain(of_vms).find_map(Permit::remove);
    if permit.is_none() {
        rule_out_unseen_node(facts, deletion)?;
    }
    Ok(permit)
}

/// A Node may have joined since the watch broke, and would go undrained and be left behind.
/// That is waited for as long as a drain would be.
fn rule_out_unseen_node(facts: Facts, deletion: &Deletion) -> Result<(), Wait> {
    let is_blind = facts.cache.stale.contains(&Kind::Node);
    if is_blind && !deletion.drained && !deletion.forced && facts.now < deletion.drain_deadline {
        return Err(Cause::UnseenNode.until(deletion.drain_deadline));
    }
    Ok(())
}

/// Taking *nothing found* for the end of the VM. A kubelet that speaks shows that the class looks in
/// the wrong account or place.
pub fn trust_absence(
    facts: Facts,
    machine: &Machine,
    node: Option<&Node>,
    forced: bool,
) -> Result<(), Wait> {
    if node.is_some_and(Node::is_ready) && !forced {
        return Err(Cause::LivingNode.into());
    }
    let never_joined = node.is_none() && machine.status.conditions.is_empty();
    if never_joined
        && !forced
        && let Some(node) = facts.cache.unpaired_node(machine)
    {
        return Err(Cause::UnpairedNode(node.metadata.name.clone()).into());
    }
    Ok(())
}
