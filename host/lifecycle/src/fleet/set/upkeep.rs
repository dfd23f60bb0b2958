//! Changes to the Machines that stay: the template's in-place fields, and auto-preservation.

use rootstock_api::{Machine, MachineSpec, Phase};

use crate::fleet::edit::Edit;
use crate::fleet::memory::SetMemory;
use crate::fleet::roster::{Fate, Member, Roster, age_order};
use crate::fleet::{BURST, keys, preservation, template};
use crate::object::Kind;
use crate::plan::Plan;

pub fn keep_up(known: &SetMemory, roster: &Roster, plan: &mut Plan) {
    let staying = || {
        roster
            .keepers()
            .iter()
            .filter(|member| !known.condemned.contains_key(&member.machine.metadata.uid))
    };
    let over_limit =
        over_preservation_limit(staying(), roster.set.spec.auto_preserve_failed_machine_max);
    let edits = staying().filter_map(|&Member { machine, fate }| {
        let mut edit = Edit::new(Kind::Machine, &machine.metadata);
        retune(&mut edit, machine, &roster.set.spec.template.spec);
        let mut reason = "the set's template has changed";
        if fate == Fate::ToPreserve {
            // Somebody may just have annotated it otherwise.
            edit.annotate(keys::PRESERVE, Some(keys::AUTO_PRESERVED)).guard();
            reason = "it has failed, and the set has room to preserve it";
        } else if over_limit.binary_search(&age_order(&machine.metadata)).is_ok() {
            edit.annotate(keys::PRESERVE, None).guard();
            reason = "the set preserves too many Machines";
        }
        Some((edit.action()?, reason))
    });
    for (action, reason) in edits.take(BURST) {
        plan.act(action, reason);
    }
}

/// The oldest of the auto-preserved, in order.
fn over_preservation_limit<'a>(
    members: impl Iterator<Item = &'a Member<'a>>,
    limit: i32,
) -> Vec<(jiff::Timestamp, &'a str)> {
    let preserved = members.filter(|member| preservation::is_auto_preserved(member.machine));
    let mut preserved: Vec<_> =
        preserved.map(|member| age_order(&member.machine.metadata)).collect();
    preserved.sort();
    preserved.truncate(preserved.len().saturating_sub(usize::try_from(limit).unwrap_or(0)));
    preserved
}

fn retune(edit: &mut Edit, machine: &Machine, wanted: &MachineSpec) {
    let Machine { metadata, spec, .. } = machine;
    let own_timeout = metadata.annotation(keys::EFFECTIVE_CREATION_TIMEOUT).is_some();
    // What could not be decoded would look like a difference for ever.
    if *machine.phase() == Phase::Failed || metadata.defect.is_some() {
        edit.change(&["spec", "class", "kind"], &spec.class.kind, &wanted.class.kind);
    } else if let Some(retuned) = template::retuned(spec, wanted, own_timeout) {
        edit.change(&["spec"], spec, &retuned);
    }
}
