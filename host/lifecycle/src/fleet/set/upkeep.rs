//! Changes to the Machines that stay: the template's in-place fields, and auto-preservation.

use std::collections::BTreeSet;

use rootstock_api::{Machine, MachineSpec, keys};
use serde_json::{Value, json};

use crate::fleet::member::{Fate, Member, age_order};
use crate::fleet::memory::SetMemory;
use crate::fleet::set_view::SetView;
use crate::fleet::{preservation, template};
use crate::{BURST, Edit, Kind, Plan, Target};

pub fn keep_up(known: &mut SetMemory, view: &SetView, plan: &mut Plan) {
    let is_condemned = |member: &Member| {
        known.condemned.contains(&Target::of(Kind::Machine, &member.machine.metadata))
    };
    let staying = || {
        let irregular = view.census.irregular().iter().rev();
        irregular.filter(|member| member.fate >= Fate::Wanted && !is_condemned(member))
    };
    let over_limit =
        over_preservation_limit(staying(), view.set.spec.auto_preserve_failed_machine_max);
    let (wanted, mut retuned_machines) = (&view.set.spec.template.spec, Vec::new());
    let edits = staying().filter_map(|Member { machine, fate, .. }| {
        let mut edit = Edit::new(Kind::Machine, &machine.metadata);
        if let Some(retuned) = template::retuned_machine(machine, wanted) {
            edit.change(&["spec"], &machine.spec, &retuned);
            retuned_machines.push((machine, retuned));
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
    if known.followed.as_ref() == Some(wanted) {
        for (machine, retuned) in &retuned_machines {
            warn_of_undone_edit(machine, retuned, &view.set.metadata.name, plan);
        }
    } else if retuned_machines.is_empty() {
        known.followed = Some(wanted.clone());
    }
}

fn warn_of_undone_edit(machine: &Machine, retuned: &MachineSpec, set: &str, plan: &mut Plan) {
    let (own, wanted) = (json!(machine.spec), json!(retuned));
    let fields = [&own, &wanted].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let fields: BTreeSet<_> =
        fields.filter(|it| own[it] != wanted[it]).map(|it| format!("spec.{it}")).collect();
    let message = format!(
        "MachineSet {set} puts {} back to what its template says. To change that, edit the template",
        Vec::from_iter(fields).join(", ")
    );
    plan.warn(Target::of(Kind::Machine, &machine.metadata), "EditUndone", message);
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
