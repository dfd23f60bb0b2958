//! Shows every request and every change to every rule.

use super::breach::Breach;
use super::truth::Truth;
use super::{
    availability, creation, drain, failure, holds, living, ownership, removal, replacement, surge,
    sweep, waits, windows,
};

#[derive(Default)]
pub(crate) struct Checker {
    requests_judged: usize,
    changes_judged: usize,
    availability: availability::Rules,
    creation: creation::Rules,
    drain: drain::Rules,
    failure: failure::Rules,
    removal: removal::Rules,
    surge: surge::Rules,
    sweep: sweep::Rules,
    waits: waits::Rules,
}

impl Checker {
    /// Judges all that has happened since the last call, which must be one request at most.
    pub(crate) fn judge(&mut self, truth: Truth) -> Vec<Breach> {
        let mut breaches = Vec::new();
        let requests = &truth.journal.requests[self.requests_judged..];
        for request in requests {
            self.failure.request(request);
            let verdicts = [
                ownership::request(truth, request),
                living::request(truth, request),
                holds::request(truth, request),
                self.creation.request(truth, request),
                self.removal.request(request),
                self.drain.request(truth, request),
                self.sweep.request(truth, request),
            ];
            breaches.extend(verdicts.into_iter().filter_map(Result::err));
        }
        for change in &truth.api.history[self.changes_judged..] {
            let cause = requests.last().filter(|_| change.by_host);
            self.sweep.change(change);
            self.waits.change(change);
            let verdicts = [
                living::change(truth, change, cause),
                holds::change(truth, change, cause),
                windows::change(truth, change, cause),
                replacement::change(truth, change, cause),
                self.creation.change(truth, change),
                self.failure.change(truth, change, cause),
                self.removal.change(truth, change, cause),
                self.drain.change(truth, change, cause),
                self.surge.change(truth, change, cause),
                self.availability.change(truth, change, cause),
            ];
            breaches.extend(verdicts.into_iter().filter_map(Result::err));
        }
        breaches.extend(self.waits.check(truth).err());
        self.requests_judged = truth.journal.requests.len();
        self.changes_judged = truth.api.history.len();
        breaches
    }
}
