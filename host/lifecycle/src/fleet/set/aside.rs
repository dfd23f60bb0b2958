//! Preserved Machines that a rollout takes out of service. They are kept until their time is up.

use rootstock_api::{Machine, MachineDeployment, Phase, keys, whole_seconds};

use crate::fleet::member::Fate;
use crate::fleet::preservation;
use crate::fleet::set_view::SetView;
use crate::fleet::template::Identity;
use crate::gate::{self, Cut};
use crate::{Edit, Facts, Kind, Plan, Turn, Wait};

/// Whether the set shrinks because its template is old.
pub fn is_rolled(view: &SetView, deployment: Option<&MachineDeployment>) -> bool {
    deployment.is_some_and(|MachineDeployment { spec, .. }| {
        spec.replicas > 0 && Identity::of(&spec.template) != Identity::of(&view.set.spec.template)
    })
}

pub fn set_aside(facts: Facts, machine: &Machine, plan: &mut Plan) -> Result<Turn, Wait> {
    gate::disturb(facts, machine)?;
    gate::shrink(facts)?;
    let mut edit = Edit::new(Kind::Machine, &machine.metadata);
    edit.annotate(keys::SET_ASIDE, Some(&whole_seconds(facts.now).to_string()));
    Ok(plan.write(edit.action(), "the rollout has no place for it, but it is preserved"))
}

/// Deletes those whose preservation has ended, and all if the deployment is scaled to nothing.
pub fn release(view: &SetView, deployment: Option<&MachineDeployment>, plan: &mut Plan) {
    let (facts, is_emptied) = (view.facts, deployment.is_some_and(|it| it.spec.replicas == 0));
    for machine in view.census.aside().filter(|machine| !machine.metadata.is_deleting()) {
        if is_emptied || !is_kept(facts, machine) {
            _ = plan.cut(facts, Kind::Machine, &machine.metadata, Cut::Surplus);
        } else if let Some(expiry) = preservation::expiry(machine) {
            plan.wake_at(expiry);
        }
    }
}

/// A restore loses the status, and the machine half then grants the wish anew.
fn is_kept(facts: Facts, machine: &Machine) -> bool {
    let node = facts.cache.node_of(machine).map(|node| &node.metadata);
    let mut wishes =
        node.into_iter().chain([&machine.metadata]).map(|it| it.annotation(keys::PRESERVE));
    let is_undecided = preservation::expiry(machine).is_none()
        && (*machine.phase() == Phase::Unset
            || wishes.any(|wish| wish == Some(keys::PRESERVE_NOW)));
    is_undecided || Fate::of(machine, facts, None) == Fate::Preserved
}
