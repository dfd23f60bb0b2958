//! Changes to the Machines that stay: the template's in-place fields, and auto-preservation.

use rootstock_api::keys;

use crate::fleet::member::{Fate, Member, age_order};
use crate::fleet::memory::SetMemory;
use crate::fleet::set_view::SetView;
use crate::fleet::{preservation, template};
use crate::{BURST, Edit, Kind, Plan, Target};

pub fn keep_up(known: &SetMemory, view: &SetView, plan: &mut Plan) {
    let is_condemned = |member: &Member| {
        known.condemned.contains(&Target::of(Kind::Machine, &member.machine.metadata))
    };
    let staying = || {
        let irregular = view.census.irregular().iter().rev();
        irregular.filter(|member| member.fate >= Fate::Wanted && !is_condemned(member))
    };
    let over_limit =
        over_preservation_limit(staying(), view.set.spec.auto_preserve_failed_machine_max);
    let edits = staying().filter_map(|Member { machine, fate, .. }| {
        let mut edit = Edit::new(Kind::Machine, &machine.metadata);
        if let Some(retuned) = template::retuned_machine(machine, &view.set.spec.template.spec) {
            edit.change(&["spec"], &machine.spec, &retuned);
        }
        let mut reason = "the set's template has changed";
        if *fate == Fate::ToPreserve {
            // Somebody may just have annotated it otherwise.
            edit.annotate(keys::PRESERVE, Some(keys::AUTO_PRESERVED)).lock();
            reason = "it has failed, and the set has room to preserve it";
        } else if over_limit.binary_search(&age_order(&machine.metadata)).is_ok() {
            edit.annotate(keys::PRESERVE, None).lock();
            reason = "the set preserves too many Machines";
        }
        Some((edit.action()?, reason))
    });
    for (action, reason) in edits.take(BURST) {
        plan.write(Some(action), reason);
    }
}

/// The oldest of the auto-preserved, in order.
fn over_preservation_limit<'a>(
    members: impl Iterator<Item = &'a Member>,
    limit: i32,
) -> Vec<(jiff::Timestamp, &'a str)> {
    let preserved = members.filter(|member| preservation::is_auto_preserved(&member.machine));
    let mut preserved: Vec<_> =
        preserved.map(|member| age_order(&member.machine.metadata)).collect();
    preserved.sort();
    preserved.truncate(preserved.len().saturating_sub(usize::try_from(limit).unwrap_or(0)));
    preserved
}
