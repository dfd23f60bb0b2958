//! When classes and their Secrets may disappear.

use std::time::Duration;

use rootstock_api::{MachineClass, keys};

use super::state::{ClassState, Classes, deletion_window};
use super::validation::{check_annotations, validate, validated};
use crate::machine::Listings;
use crate::{Edit, Facts, Finished, Kind, Outcome, Plan, Purpose, Subject, Target};

/// How long a deleted class is held for a last sweep whose listing fails.
const LISTING_PATIENCE: Duration = Duration::from_mins(1);

pub fn plan_class(
    facts: Facts,
    classes: &mut Classes,
    listings: &mut Listings,
    name: &str,
    finished: Vec<Finished>,
) -> Plan {
    let mut plan = Plan::default();
    let (Some(class), Some(state)) = (facts.cache.classes.get(name), classes.get_mut(name)) else {
        return plan;
    };
    let meta = &class.metadata;
    for Finished { step, outcome } in finished {
        match (step.purpose, outcome) {
            (Purpose::Validate { epoch }, Outcome::Driver(answer)) if epoch == state.epoch => {
                validated(facts, state, class, answer, &mut plan);
            }
            (_, Outcome::Failed(error)) if !error.is_conflict() => {
                let message = format!("Cannot change its finalizer: {error}");
                plan.warn(Target::of(Kind::Class, meta), "WriteFailed", message);
            }
            _ => {}
        }
    }
    validate(facts, state, &mut plan);
    check_annotations(facts, state, class, &mut plan);
    let orphans = orphans_to_show(facts, state, listings);

    let in_use = facts.cache.machines_of_class(name).next().is_some();
    state.unused_since.take_if(|_| in_use);
    state.was_used |= in_use;
    // While Machines show it, it is not worth a write of its own.
    let records_use = state.was_used && !(in_use && meta.has_finalizer(keys::FINALIZER));
    let wanted = if meta.has_finalizer(keys::FINALIZER) {
        in_use || awaits_last_sweep(facts, classes, listings, class, &mut plan)
    } else {
        in_use && !meta.is_deleting()
    };
    if wanted || !facts.cache.is_stale() {
        let mut edit = Edit::new(Kind::Class, meta);
        if records_use {
            edit.annotate(keys::USED, Some(&meta.uid));
        }
        let change = edit.finalizer(keys::FINALIZER, wanted).action();
        plan.write(change, if wanted { "a Machine uses it" } else { "no Machine uses it" });
    }
    if let Some(orphans) = orphans {
        let change =
            Edit::new(Kind::Class, meta).annotate(keys::ORPHANS, orphans.as_deref()).action();
        plan.write(change, "show what the sweep has found");
    }
    plan
}

/// The value of `rootstock.dev/orphans`. `None` while that is not known.
fn orphans_to_show(
    facts: Facts,
    state: &ClassState,
    listings: &Listings,
) -> Option<Option<String>> {
    if facts.settings.orphan_sweep_period.is_zero() || !state.may_sweep(facts.cache) {
        return Some(None);
    }
    let listing = listings.last.get(&state.list_scope()?)?;
    let found = listing.found.iter().filter(|it| !listings.has_ended(&it.provider_id));
    let shown: Vec<_> = found.filter(|_| listing.class == state.class.name).collect();
    Some((!shown.is_empty()).then(|| serde_json::json!(shown).to_string()))
}

/// The last class of a list scope takes with it the means to find that scope's orphans.
fn awaits_last_sweep(
    facts: Facts,
    classes: &mut Classes,
    listings: &mut Listings,
    class: &MachineClass,
    plan: &mut Plan,
) -> bool {
    let is_swept = !facts.settings.orphan_sweep_period.is_zero();
    let Some(state) = classes.get_mut(&class.metadata.name).filter(|_| is_swept) else {
        return false;
    };
    let last_held = std::mem::replace(&mut state.last_held, facts.now);
    let since = *state.unused_since.get_or_insert(facts.now);
    let inherited = (!state.was_used).then(|| facts.took_over + deletion_window(Some(state)));
    let Some(scope) = state.list_scope() else { return state.validation.is_none() };
    let stays = |name: &str| {
        let other = facts.cache.classes.get(name).filter(|_| name != class.metadata.name);
        other.is_some_and(|other| !other.metadata.is_deleting())
    };
    if classes.iter().any(|other| {
        stays(&other.class.name)
            && other.may_sweep(facts.cache)
            && other.list_scope().as_ref() == Some(&scope)
    }) {
        return false;
    }
    // A predecessor's last launch may not be visible yet, and its Machine may have gone unheld.
    let inherited = inherited.filter(|_| class.metadata.annotation(keys::USED).is_some());
    let since = since.max(listings.unsure_until).max(inherited.unwrap_or_default());
    let patience = match listings.ownerless_after(&scope, since) {
        Some(0) => return false,
        Some(_) => facts.settings.orphan_min_age + LISTING_PATIENCE * 3,
        None => LISTING_PATIENCE,
    };
    if facts.now >= since + patience {
        let message = "Released before a sweep found its cloud account free of ownerless VMs; look for leftovers";
        if class.metadata.is_deleting() {
            plan.warn(Target::of(Kind::Class, &class.metadata), "SweepIncomplete", message);
        }
        return false;
    }
    let is_unlisted = listings.ownerless_after(&scope, since).is_none();
    if !plan.defer_until(since, facts.now) && is_unlisted && last_held <= since {
        listings.look_by(facts.now);
        plan.nudges.push(Subject::Sweep);
    }
    plan.wake_at(since + patience);
    true
}

pub fn plan_secret(facts: Facts, name: &str) -> Plan {
    let mut plan = Plan::default();
    let Some(secret) = facts.cache.secrets.get(name) else { return plan };
    let meta = &secret.metadata;
    let in_use = facts.cache.classes_using_secret(name).next().is_some();
    let may_change = if in_use { !meta.is_deleting() } else { !facts.cache.is_stale() };
    if in_use && secret.data_dropped {
        plan.reread(Target::of(Kind::Secret, meta), "a class needs its data");
    } else if may_change {
        let change =
            Edit::new(Kind::Secret, meta).finalizer(keys::SECRET_FINALIZER, in_use).action();
        plan.write(change, if in_use { "a class names it" } else { "no class names it" });
    }
    plan
}
