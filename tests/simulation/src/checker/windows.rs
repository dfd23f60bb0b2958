//! Rollouts, age and drift take a Machine out of service only while the window is open.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{MachineDeployment, MachineSet, Resource, keys};
use rootstock_lifecycle::{Kind, Subject};

use super::breach::Promise::Window;
use super::breach::{Verdict, ensure};
use super::pools::{Limits, sets_of};
use super::replacement::is_pressing;
use super::truth::Truth;
use crate::api::{Change, Stored};
use crate::request::Request;

pub(super) fn change(truth: Truth, change: &Change, cause: Option<&Request>) -> Verdict {
    let Some((cause, before)) = cause.zip(change.before.as_ref()) else { return Ok(()) };
    let Subject::Deployment(name) = &cause.subject else { return Ok(()) };
    let Some(pool) = truth.api.deployments().find(|it| it.name() == name) else { return Ok(()) };
    if pool.metadata.annotation(keys::WINDOW).is_none() {
        return Ok(());
    }
    let specs = truth.versions(Kind::Deployment, name, cause.told_until(Kind::Deployment));
    let specs: Vec<_> = specs.into_iter().filter_map(|it| it?.deployment()).collect();
    let skew = truth.journal.worst.clock_skew;
    if specs.iter().any(|it| it.metadata.is_deleting() || may_be_open(it, cause.sent, skew)) {
        return Ok(());
    }
    let after = &change.after;
    let is_selected = |it: &Stored| it.meta().label(keys::SELECTED_FOR_UPDATE).is_some();
    let disrupts = if before.machine().is_some() {
        let is_deletion =
            !before.meta().is_deleting() && (change.removed || after.meta().is_deleting());
        let seen = truth.seen_machines(&before.key, cause);
        is_deletion
            && !before.machine().is_some_and(|it| is_pressing(it))
            && !seen.into_iter().any(is_pressing)
    } else if let Some((before, after)) = before.set().zip(after.set()) {
        // A scale-down may cut any set, and an update in place follows its Machines.
        let wanted = before.metadata.annotation(keys::DESIRED_REPLICAS);
        let sizes = || sets_of(truth, pool).into_iter().map(|set| set.spec.replicas).sum::<i32>();
        let cut = before.spec.replicas - after.spec.replicas;
        let is_scaled = |it: &&Arc<MachineDeployment>| {
            wanted != Some(&it.spec.replicas.to_string())
                || it.spec.strategy.in_place_update.is_some()
                || it.spec.paused
                || after.spec.replicas >= it.spec.replicas
                || sizes() + cut > Limits::of(it).most
        };
        let is_rescaling = |set: &&MachineSet| {
            set.spec.replicas > 0 && set.metadata.annotation(keys::DESIRED_REPLICAS) != wanted
        };
        cut > 0 && !specs.iter().any(is_scaled) && !sets_of(truth, pool).iter().any(is_rescaling)
    } else {
        before.node().is_some() && !is_selected(before) && is_selected(after)
    };
    ensure(!disrupts, Window, name, || format!("{} was given up outside the window", before.key))
}

/// Knows one form alone, a daily `HH:MM-HH:MM` in UTC. A window that names a zone or days may be open.
fn may_be_open(pool: &MachineDeployment, time: Timestamp, skew: Duration) -> bool {
    let Some(window) = pool.metadata.annotation(keys::WINDOW) else { return true };
    let second = |text: &str| {
        let (hours, minutes) = text.split_once(':')?;
        Some(3600 * hours.parse::<i64>().ok()? + 60 * minutes.parse::<i64>().ok()?)
    };
    let Some((opens, closes)) =
        window.split_once('-').and_then(|(from, to)| second(from).zip(second(to)))
    else {
        return window.contains(':');
    };
    let day = 24 * 3600;
    let is_open = |time: Timestamp| {
        (time.as_second() - opens).rem_euclid(day) < (closes - opens - 1).rem_euclid(day) + 1
    };
    [time - skew, time, time + skew].into_iter().any(is_open)
}
