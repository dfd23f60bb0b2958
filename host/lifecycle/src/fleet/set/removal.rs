//! Deleting the Machines that are too many, have failed, or were named by the autoscaler.

use rootstock_api::{Machine, MachineDeployment, OperationType, Phase, whole_seconds};

use super::aside;
use super::outcomes::FAILED_DELETE;
use crate::fleet::member::{Fate, Member, lacks_capacity};
use crate::fleet::memory::{Replacements, SetMemory};
use crate::fleet::preservation;
use crate::fleet::set_view::SetView;
use crate::gate::Cut;
use crate::{BURST, Facts, Kind, Plan, Target};

/// Plans the deletions, and says what the set waits for if it holds some back.
///
/// A Machine that never joined stays until it may be replaced. It fills its place meanwhile, and
/// shows its error to the autoscaler.
pub fn remove(
    known: &mut SetMemory,
    view: &SetView,
    deployment: Option<&MachineDeployment>,
    plan: &mut Plan,
) -> Option<String> {
    let facts = view.facts;
    let (present, irregular) = (view.present(), view.census.irregular());
    let surplus = present.len() as i64
        - view.count_irregular(|member| member.fate == Fate::Moved)
        - i64::from(view.set.spec.replicas);
    let surplus = usize::try_from(surplus).unwrap_or(0);
    // A deletion that got no answer may still take one that would now be kept.
    let unsure = known.parent.unsure(facts.now, plan);
    let kept = present.iter().skip(surplus).take_while(|_| !unsure.is_empty());
    let at_risk = kept.filter(|it| unsure.iter().any(|each| each.uid == it.machine.metadata.uid));
    let surplus = surplus.saturating_sub(at_risk.count());
    let to_replace = irregular.iter().take_while(|member| member.fate < Fate::Wanted).skip(surplus);
    let (unjoined, others): (Vec<_>, Vec<_>) = to_replace.partition(|it| never_joined(it));
    let (released, held) = known.replacements.release(unjoined, facts);
    let going = present.iter().take(surplus.min(BURST)).chain(others).chain(released);
    let mut is_rolled = None;
    for member in going.take(BURST) {
        let meta = &member.machine.metadata;
        let is_rolled = *is_rolled.get_or_insert_with(|| aside::is_rolled(view, deployment));
        let turn = if member.fate == Fate::Preserved && is_rolled {
            aside::set_aside(facts, &member.machine, plan)
        } else {
            plan.cut(facts, Kind::Machine, meta, cause(member, is_rolled))
        };
        match turn {
            Ok(_) => _ = known.condemned.insert(Target::of(Kind::Machine, meta)),
            Err(wait) => known.parent.explain_wait(&wait, plan),
        }
    }
    if known.condemned.is_empty() {
        known.refusal.take_if(|refusal| refusal.reason == FAILED_DELETE);
    }
    let expiries = irregular.iter().filter_map(|member| preservation::expiry(&member.machine));
    expiries.filter(|expiry| *expiry > facts.now).for_each(|expiry| plan.wake_at(expiry));

    let example = &held.first()?.machine;
    plan.wake_at(known.replacements.not_before);
    Some(waiting(&known.replacements, example))
}

impl Replacements {
    /// Splits Machines that never joined into those to replace now and those that must wait.
    fn release<'a>(
        &mut self,
        failed: Vec<&'a Member>,
        facts: Facts,
    ) -> (Vec<&'a Member>, Vec<&'a Member>) {
        let is_new = |member: &&Member| !self.released.contains(&member.machine.metadata.uid);
        if facts.now >= self.not_before && failed.iter().any(is_new) {
            self.rounds = self.rounds.saturating_add(1);
            self.not_before = facts.now + self.delay(facts);
            self.released =
                failed.iter().map(|member| member.machine.metadata.uid.clone()).collect();
        }
        failed.into_iter().partition(|member| self.released.contains(&member.machine.metadata.uid))
    }
}

/// One that found no capacity is not held, as the autoscaler cannot withdraw a failed Machine. The
/// machine half has its successor wait.
fn never_joined(member: &Member) -> bool {
    member.fate == Fate::Spent
        && !lacks_capacity(&member.machine)
        && *member.machine.phase() == Phase::Failed
        && member.machine.status.last_operation.kind == OperationType::Create
}

fn waiting(replacements: &Replacements, example: &Machine) -> String {
    format!(
        "Machines keep failing before they join, so replacements back off until {}. {}: {}",
        whole_seconds(replacements.not_before),
        example.metadata.name,
        example.status.last_operation.description
    )
}

fn cause(member: &Member, is_rolled: bool) -> Cut {
    match (member.fate, &member.machine.status.last_operation.kind) {
        (Fate::Marked, _) => Cut::Named,
        (Fate::Spent, OperationType::HealthCheck) => Cut::IllHealth,
        (Fate::Spent, _) => Cut::OtherFailure,
        _ if is_rolled => Cut::Rollout,
        _ => Cut::Surplus,
    }
}
