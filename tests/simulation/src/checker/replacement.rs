//! **successor-first**: a Machine that has not failed goes only for a reason, and once another has joined.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, MachineDeployment, Phase, Resource, duration, keys};
use rootstock_lifecycle::{Kind, Subject};

use super::breach::Promise::SuccessorFirst;
use super::breach::{Verdict, ensure};
use super::pools::{Limits, is_in_set, sets_of};
use super::truth::Truth;
use crate::api::Change;
use crate::request::Request;
use crate::time::mins;

/// This long before its VM ends, a Machine needs no successor.
const LAST_CALL: Duration = mins(10);

/// No window puts it off.
pub(super) fn is_pressing(machine: &Machine) -> bool {
    machine.metadata.annotation(keys::REPLACE).is_some() || is_cut_off(machine)
}

fn is_cut_off(machine: &Machine) -> bool {
    machine.metadata.annotation(keys::CUT_OFF).is_some() && *machine.phase() == Phase::Unknown
}

pub(super) fn is_short_of_time(truth: Truth, machine: &Machine) -> bool {
    let ends =
        machine.metadata.annotation(keys::REPLACE_BY).and_then(|it| it.parse::<Timestamp>().ok());
    ends.is_some_and(|ends| ends <= truth.api.now + LAST_CALL + truth.journal.worst.clock_skew)
}

pub(super) fn change(truth: Truth, change: &Change, cause: Option<&Request>) -> Verdict {
    let Some((cause, before)) = cause.zip(change.before.as_ref()) else { return Ok(()) };
    let (Subject::Deployment(pool), Some(machine)) = (&cause.subject, before.machine()) else {
        return Ok(());
    };
    if machine.metadata.is_deleting() || !(change.removed || change.after.meta().is_deleting()) {
        return Ok(());
    }
    let name = machine.name();
    let specs = truth.versions(Kind::Deployment, pool, cause.told_until(Kind::Deployment));
    let specs: Vec<_> = specs.into_iter().filter_map(|it| it?.deployment()).collect();
    let seen = truth.seen_machines(name, cause);
    let demand = |holds: bool, what: &str| {
        ensure(holds, SuccessorFirst, name, || format!("{name} was replaced {what}"))
    };
    demand(
        seen.iter().any(|it| specs.iter().any(|pool| has_ground(truth, it, pool))),
        "without a reason",
    )?;
    let is_unused = |it: &&Machine| it.status.conditions.is_empty() && !is_available(it);
    if seen.iter().any(|it| is_short_of_time(truth, it)) || seen.iter().any(is_unused) {
        return Ok(());
    }

    let sets = sets_of(truth, specs[0]);
    let all = truth.all_versions(Kind::Machine, cause.excused_from(Kind::Machine));
    let others = |holds: &dyn Fn(&Machine) -> bool| {
        let counts = |it: &Arc<Machine>| {
            !it.metadata.is_deleting() && sets.iter().any(|set| is_in_set(it, set)) && holds(it)
        };
        let others = all.iter().filter(|(other, _)| **other != name);
        others
            .filter(|(_, versions)| versions.iter().filter_map(|it| (*it)?.machine()).any(counts))
            .count() as i32
    };
    let joined = others(&|it| {
        !matches!(it.phase(), Phase::Unset | Phase::CrashLoopBackOff | Phase::Pending)
    });
    let limits = || specs.iter().map(|pool| (pool.spec.replicas, Limits::of(pool)));
    if let Some(silent) = seen.iter().find(|it| is_cut_off(it)) {
        // One may go where no successor can be had, and a fifth once one has joined.
        let since = silent.status.current_status.last_update_time.unwrap_or_default();
        let has_succeeded = others(&|it| is_available(it) && it.metadata.created() > since) > 0;
        let is_short = others(&|it| it.status.last_operation.error_code == "ResourceExhausted") > 0;
        let is_allowed = limits().any(|(wanted, limits)| {
            let ahead = if has_succeeded {
                (wanted / 5).max(1)
            } else {
                (is_short || limits.most == wanted).into()
            };
            joined >= wanted - ahead
        });
        if is_allowed {
            return Ok(());
        }
    }
    let least_joined = |(wanted, limits): (i32, Limits)| {
        if limits.most > wanted { wanted } else { limits.least_available }
    };
    demand(
        limits().any(|it| joined >= least_joined(it)),
        &format!("while only {joined} others had joined"),
    )?;
    let available = others(&|it| is_available(it) || *it.phase() == Phase::Failed);
    let was_spare = limits().any(|(_, limits)| available >= limits.least_available);
    let had_served = seen.iter().filter(|it| !it.metadata.is_deleting()).all(|it| is_available(it));
    demand(was_spare || !had_served, &format!("while only {available} others were available"))
}

fn has_ground(truth: Truth, machine: &Machine, pool: &MachineDeployment) -> bool {
    let max_age = pool.metadata.annotation(keys::MAX_AGE).and_then(|it| duration::parse(it).ok());
    let follows_drift = pool.metadata.annotation(keys::ON_DRIFT) == Some("replace");
    is_pressing(machine)
        || (follows_drift && machine.metadata.annotation(keys::DRIFT).is_some())
        || max_age.is_some_and(|age| truth.has_passed(machine.metadata.created(), age * 9 / 10))
}

fn is_available(machine: &Machine) -> bool {
    matches!(machine.phase(), Phase::Running | Phase::Available)
}
