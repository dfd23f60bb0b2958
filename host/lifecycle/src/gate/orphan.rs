//! Ending a VM that no Machine claims, and removing its Node.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::Node;

use super::permit::{Permit, VmPermit};
use crate::driver::{ListedVm, Origin, VmState};
use crate::pairing::was_a_machines;
use crate::policy::hold::Hold;
use crate::provider_id::is_comparable;
use crate::{Cause, Facts, Kind, Wait};

/// How old the live list of Machines may be when a drain or a deletion begins.
pub const CLAIMS_FRESH_FOR: Duration = Duration::from_secs(30);

/// A VM that listings have shown without a Machine.
pub struct Orphan {
    pub vm: ListedVm,
    pub first_seen: Timestamp,
    /// The live list of Machines must have been asked for after this.
    pub decided_at: Timestamp,
}

/// How far an orphan's removal has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    Undrained,
    Drained,
    /// The cloud has begun to delete it.
    UnderWay,
}

/// A Machine without a provider ID may be about to learn that this is its VM.
pub fn is_claimed(Facts { cache, .. }: Facts, vm: &ListedVm) -> bool {
    let namesake = cache.machines.get(&vm.machine_name.to_lowercase());
    cache.machines_of_vm(&vm.provider_id).next().is_some()
        || namesake.is_some_and(|machine| machine.provider_id().is_none())
}

/// Why a VM without a Machine may well be somebody else's, and so is left.
pub fn foreignness(facts: Facts, vm: &ListedVm) -> Option<Cause> {
    if nodes_of(facts, vm).any(was_a_machines) {
        return None;
    }
    let name = |node: &Node| node.metadata.name.clone();
    match (vm.origin, nodes_of(facts, vm).next()) {
        (Origin::Elsewhere, _) => Some(Cause::OtherCluster),
        (Origin::Unmarked, Some(node)) => Some(Cause::JoinedByHand(name(node))),
        (_, None) if matches!(vm.state, VmState::Starting | VmState::Running) => {
            // The cloud's clock may be ahead of the API server's.
            let made =
                vm.created.map_or(Timestamp::default(), |time| time - Duration::from_mins(1));
            let node = facts.cache.stray_nodes(Some(&vm.provider_id), made).next()?;
            Some(Cause::StrayNode(name(node)))
        }
        _ => None,
    }
}

fn nodes_of<'a>(Facts { cache, .. }: Facts<'a>, vm: &ListedVm) -> impl Iterator<Item = &'a Node> {
    let by_name =
        cache.nodes_labelled_for(&vm.machine_name).chain(cache.nodes.get(&vm.machine_name));
    let unowned = by_name.filter(|node| {
        !is_comparable(&vm.provider_id, &node.spec.provider_id) && cache.machine_of(node).is_none()
    });
    cache.nodes_of_vm(&vm.provider_id).chain(unowned).map(AsRef::as_ref)
}

impl Orphan {
    /// On its Node, on one of the `classes` that list it, or on a pool of those.
    pub fn hold<'a>(&self, facts: Facts<'a>, classes: &[&str]) -> Option<Hold<'a>> {
        let cache = facts.cache;
        let mut sets =
            cache.sets.iter().filter(|set| classes.contains(&&*set.spec.template.spec.class.name));
        (nodes_of(facts, &self.vm).find_map(|node| Hold::on(Kind::Node, &node.metadata)))
            .or_else(|| classes.iter().find_map(|class| cache.hold_on_class(class)))
            .or_else(|| sets.find_map(|set| cache.hold_over_set(set)))
    }

    pub fn ready_node<'a>(&self, facts: Facts<'a>) -> Option<&'a Node> {
        nodes_of(facts, &self.vm).find(|node| node.is_ready())
    }

    pub fn protected_until(&self, facts: Facts) -> Option<Timestamp> {
        let until = self.first_seen + facts.settings.orphan_ready_wait;
        (facts.now < until && self.ready_node(facts).is_some()).then_some(until)
    }

    /// The live list lands in the cache, against which every pass checks the claims.
    pub fn has_fresh_claims(&self, facts: Facts, claims_known_at: Timestamp) -> bool {
        claims_known_at >= self.decided_at && facts.now < claims_known_at + CLAIMS_FRESH_FOR
    }

    pub fn end_vm(
        &self,
        facts: Facts,
        readiness: Readiness,
        claims_known_at: Timestamp,
    ) -> Result<VmPermit, Wait> {
        if readiness == Readiness::UnderWay {
            return Ok(VmPermit(()));
        }
        if let Some(cause) = foreignness(facts, &self.vm) {
            return Err(cause.into());
        }
        if let Some(until) = self.protected_until(facts) {
            return Err(Cause::ReadyNode.until(until));
        }
        if readiness == Readiness::Undrained && self.ready_node(facts).is_some() {
            return Err(Cause::Undrained.into());
        }
        if is_claimed(facts, &self.vm) || !self.has_fresh_claims(facts, claims_known_at) {
            return Err(Cause::LiveClaims.into());
        }
        Ok(VmPermit(()))
    }

    /// The next write that removes its Node, once the cloud has ended it.
    pub fn remove_node(&self, facts: Facts) -> Option<Permit> {
        nodes_of(facts, &self.vm).find_map(Permit::remove)
    }
}
