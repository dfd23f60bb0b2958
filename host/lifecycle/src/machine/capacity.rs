//! A class whose cloud has no capacity tries one Machine at a time.

use std::time::Duration;

use jiff::Timestamp;

use super::pass::Pass;
use crate::backoff::doubling;
use crate::driver::Error;
use crate::plan::Subject;

const FIRST_PROBE_AFTER: Duration = Duration::from_secs(15);
const LONGEST_PROBE_GAP: Duration = Duration::from_mins(2);

pub(super) struct Shortage {
    error: Error,
    probes: u32,
    next_probe: Timestamp,
}

fn shortage<'a>(pass: &'a mut Pass) -> Option<&'a mut Option<Shortage>> {
    Some(&mut pass.memory.classes.get_mut(&pass.machine.spec.class.name)?.shortage)
}

fn probe_gap(pass: &Pass, probes: u32) -> Duration {
    let longest = pass.facts.settings.resource_exhausted_retry.min(LONGEST_PROBE_GAP);
    doubling(FIRST_PROBE_AFTER, probes, longest)
}

pub(super) fn lacking(pass: &mut Pass, error: &Error) {
    let next_probe = pass.facts.now + probe_gap(pass, 0);
    if let Some(shortage) = shortage(pass) {
        shortage.get_or_insert_with(|| Shortage { error: error.clone(), probes: 0, next_probe });
    }
}

/// Only a probe ends a shortage: another launch may have been granted before it began.
pub(super) fn found(pass: &mut Pass) {
    if std::mem::take(&mut pass.record.is_probe) && shortage(pass).and_then(Option::take).is_some()
    {
        let name = &pass.machine.spec.class.name;
        pass.memory.classes.renew_epoch(name);
        let waiting = pass
            .facts
            .cache
            .machines_of_class(name)
            .filter(|machine| machine.provider_id().is_none());
        pass.plan
            .nudges
            .extend(waiting.map(|machine| Subject::Machine(machine.metadata.name.clone())));
    }
}

/// The error to show while the Machine must leave the next try to another.
pub(super) fn wait(pass: &mut Pass) -> Option<Error> {
    let known = pass.class()?.shortage.as_ref().filter(|_| !pass.record.is_probe)?;
    let (error, due, probes) = (known.error.clone(), known.next_probe, known.probes + 1);
    if !pass.reached(due) {
        return Some(error);
    }
    if pass.facts.now > due + LONGEST_PROBE_GAP {
        // Nobody was waiting, so what is known is out of date.
        *shortage(pass)? = None;
        return None;
    }
    let next_probe = pass.facts.now + probe_gap(pass, probes);
    *shortage(pass)? = Some(Shortage { error, probes, next_probe });
    pass.record.is_probe = true;
    pass.record.retry.at = pass.facts.now;
    None
}
