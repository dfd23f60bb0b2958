//! Decides which driver serves one route, with no I/O and no clock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kube::ResourceExt;

use crate::install::{KEPT_REVISIONS, KeptRevision, Refusal, Revision, fingerprint};
use crate::serving::{Availability, Serving, Wanted};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A loaded driver with its raw component, unless it is the built-in one.
pub type Candidate = (Arc<Serving>, Option<Bytes>);

/// What is to be done next. A change of the ConfigMaps abandons it.
#[derive(Default)]
pub enum Step {
    #[default]
    Idle,
    /// Look up the newest kept revision, which is the last good driver.
    FindKept,
    Restore(Box<KeptRevision>),
    /// Load the ConfigMap's driver. Holds why the last good one could not be restored.
    Load(Option<Refusal>),
    /// See that it accepts the classes which the present driver does, and try it on the fleet.
    Check(Candidate, Option<Refusal>),
    /// Wait for the lease, or for this long at most.
    AwaitLease(Option<Duration>),
    /// Store the unkept revisions and the verdict.
    Record,
    Pause(Duration),
}

/// What came of a [`Step`].
pub enum Outcome {
    Found(Option<Box<KeptRevision>>),
    /// The load goes on.
    Slow,
    Loaded(Candidate),
    /// Restored or checked. With the gzipped component, if that fits a Secret.
    Ready(Arc<Serving>, Option<Bytes>),
    Refused(Refusal),
    /// Only the leader can try it on the fleet.
    Deferred,
    LeaseWon,
    Recorded,
    NotRecorded,
    Waited,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Lease {
    Held,
    #[default]
    NotHeld,
    /// A dry run, which stores nothing.
    Needless,
}

#[derive(Default)]
pub struct Swap {
    pub step: Step,
    /// What calls get.
    pub availability: Availability,
    /// Of the ConfigMap that counts.
    pub refusal: Option<Refusal>,
    /// Revisions that have served and may not be stored yet, with their gzipped components.
    pub unkept: VecDeque<(Revision, Option<Bytes>)>,
    /// The last driver that was chosen, even if it may not stand in for a ConfigMap.
    pub present: Option<Arc<Serving>>,
    config_map: String,
    fingerprint: String,
    has_built_in: bool,
    /// False while the last good driver is still to be looked up among the kept revisions.
    caught_up: bool,
    lease: Lease,
    /// While false, another host may have kept a newer revision than the one that serves here.
    has_led: bool,
    /// What came of loading the ConfigMap, so that a retry neither compiles nor pulls it again.
    loaded: Option<Result<Candidate, Refusal>>,
    is_deferred: bool,
    pauses: u32,
}

impl Swap {
    /// Begins anew. `built_in` is the provider's built-in driver, unconfigured and not yet loaded.
    pub fn want(&mut self, wanted: &Wanted, built_in: Option<Arc<Serving>>, lease: Lease) {
        self.see(lease);
        (self.has_built_in, self.loaded, self.pauses) = (built_in.is_some(), None, 0);
        self.is_deferred = false;
        if let Some(map) = wanted.iter().flatten().next() {
            (self.config_map, self.fingerprint) = (map.name_any(), fingerprint(map));
            // The first class and its ConfigMap often arrive together, and the class must not
            // reach the built-in driver's cloud in the moment between.
            if self.last_good().is_none() {
                self.availability = Availability::Deciding;
            }
            self.step = self.attempt();
            return;
        }
        self.present = self.present.take().filter(|it| it.is_unconfigured()).or(built_in);
        self.availability = self.present.clone().map_or(Availability::None, Availability::Serving);
        (self.refusal, self.step) = (None, Step::Idle);
        if wanted.is_some() {
            self.keep(Revision::default(), None);
            self.step = self.record();
        }
    }

    pub fn advance(&mut self, outcome: Outcome, lease: Lease) {
        self.see(lease);
        self.step = match (std::mem::take(&mut self.step), outcome) {
            (Step::FindKept, Outcome::Found(newest)) => self.catch_up(newest),
            (Step::FindKept, Outcome::Refused(why)) => self.conclude(Some(why)),
            (Step::Restore(_) | Step::Check(..), Outcome::Ready(driver, packed)) => {
                self.serve(driver, packed);
                self.load(None)
            }
            (Step::Restore(kept), Outcome::Refused(why)) => {
                // Loading the ConfigMap instead could follow a tag that has moved.
                let is_wanted = kept.revision.is_some_and(|it| it.fingerprint == self.fingerprint);
                if is_wanted && why.may_pass {
                    self.conclude(Some(why))
                } else {
                    self.load(Some(why))
                }
            }
            // A silent registry must not keep calls from a driver that could serve them.
            (step @ Step::Load(_), Outcome::Slow) => {
                self.offer_last_good();
                step
            }
            (Step::Load(unrestored), Outcome::Loaded(new)) => Step::Check(new, unrestored),
            (Step::Load(unrestored), Outcome::Refused(why)) => {
                self.loaded = (!why.may_pass).then(|| Err(why.clone()));
                self.refuse(why, unrestored)
            }
            (Step::Check(candidate, unrestored), Outcome::Refused(why)) => {
                self.loaded = Some(Ok(candidate));
                self.refuse(why, unrestored)
            }
            (Step::Check(candidate, _), Outcome::Deferred) => {
                (self.loaded, self.refusal, self.is_deferred) = (Some(Ok(candidate)), None, true);
                self.offer_last_good();
                Step::AwaitLease(Some(self.pause()))
            }
            (Step::AwaitLease(_), Outcome::LeaseWon) => self.take_over(),
            (Step::Record, Outcome::Recorded) if !self.retries() => Step::Idle,
            (Step::Record, Outcome::Recorded | Outcome::NotRecorded) => Step::Pause(self.pause()),
            (_, Outcome::Waited) if self.retries() => self.attempt(),
            (_, Outcome::Waited) => self.record(),
            (step, _) => step,
        };
    }

    /// What may stand in for a ConfigMap. A built-in driver that nobody has configured or called
    /// may not, as it could lead to another cloud than the one that is meant.
    pub fn last_good(&self) -> Option<&Arc<Serving>> {
        self.present.as_ref().filter(|it| !it.is_unconfigured() || it.was_used())
    }

    fn offer_last_good(&mut self) {
        if let Some(driver) = self.last_good() {
            self.availability = Availability::Serving(driver.clone());
        }
    }

    fn see(&mut self, lease: Lease) {
        self.lease = lease;
        self.has_led &= lease == Lease::Held;
    }

    fn attempt(&mut self) -> Step {
        if self.caught_up { self.load(None) } else { Step::FindKept }
    }

    fn catch_up(&mut self, newest: Option<Box<KeptRevision>>) -> Step {
        let is_gone = |it: &KeptRevision| it.revision == Some(<_>::default()) && !self.has_built_in;
        let Some(newest) = newest.filter(|it| !is_gone(it)) else { return self.load(None) };
        if self.last_good().is_none_or(|it| newest.revision.as_ref() != Some(&it.revision)) {
            return Step::Restore(newest);
        }
        self.offer_last_good();
        self.caught_up = true;
        self.load(None)
    }

    fn load(&mut self, unrestored: Option<Refusal>) -> Step {
        if self.present.as_ref().is_some_and(|it| it.revision.fingerprint == self.fingerprint) {
            return self.conclude(None);
        }
        match &self.loaded {
            None => Step::Load(unrestored),
            Some(Ok(candidate)) => Step::Check(candidate.clone(), unrestored),
            Some(Err(why)) => self.refuse(why.clone(), unrestored),
        }
    }

    fn serve(&mut self, driver: Arc<Serving>, packed: Option<Bytes>) {
        self.keep(driver.revision.clone(), packed);
        if driver.is_unconfigured() {
            // It was restored, so it has served before. The ConfigMap still comes first.
            driver.mark_used();
        } else {
            self.availability = Availability::Serving(driver.clone());
        }
        self.present = Some(driver);
    }

    fn keep(&mut self, revision: Revision, packed: Option<Bytes>) {
        (self.caught_up, self.has_led) = (true, self.lease == Lease::Held);
        // What served before is the leader's to keep.
        let room = if self.has_led { KEPT_REVISIONS - 1 } else { 0 };
        self.unkept.drain(..self.unkept.len().saturating_sub(room));
        self.unkept.push_back((revision, packed));
    }

    fn refuse(&mut self, mut why: Refusal, unrestored: Option<Refusal>) -> Step {
        if let Some(other) = unrestored.filter(|other| other.cause != why.cause) {
            why.cause = format!("{why}; nor can the last good driver be loaded: {other}");
        }
        self.conclude(Some(why))
    }

    fn conclude(&mut self, refusal: Option<Refusal>) -> Step {
        self.offer_last_good();
        match &refusal {
            None => (self.loaded, self.pauses) = (None, 0),
            Some(why) if self.last_good().is_none() => {
                // A built-in driver that never served is no revision.
                self.unkept.pop_back_if(|(revision, _)| revision.config_map.is_none());
                let (name, cause) = (&self.config_map, &why.cause);
                let text = format!("no driver serves, as ConfigMap {name} is refused: {cause}");
                self.availability = Availability::Refused(text);
            }
            Some(_) => {}
        }
        (self.refusal, self.is_deferred) = (refusal, false);
        self.record()
    }

    fn record(&mut self) -> Step {
        if self.has_led || self.lease == Lease::Needless {
            return Step::Record;
        }
        Step::AwaitLease(self.retries().then(|| self.pause()))
    }

    fn take_over(&mut self) -> Step {
        self.has_led = self.lease == Lease::Held;
        if self.refusal.is_none() && !self.is_deferred {
            return self.record();
        }
        // The last leader may have kept a revision that this host never saw.
        self.unkept.clear();
        (self.caught_up, self.pauses, self.availability) = (false, 0, Availability::Deciding);
        Step::FindKept
    }

    fn retries(&self) -> bool {
        self.is_deferred || self.refusal.as_ref().is_some_and(|why| why.may_pass || !self.caught_up)
    }

    fn pause(&mut self) -> Duration {
        self.pauses += 1;
        (FIRST_PAUSE * 2_u32.saturating_pow(self.pauses - 1)).min(LONGEST_PAUSE)
    }
}
