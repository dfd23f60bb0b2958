//! The swap's decisions, with drivers that are never loaded.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use rootstock_drivers::install::{KEPT_REVISIONS, KeptRevision, Refusal, Revision, fingerprint};
use rootstock_drivers::swap::{Lease, Outcome, Step, Swap};
use rootstock_drivers::{Availability, Serving};

/// Drivers go by the name of their ConfigMap, except for this one.
const BUILT_IN: &str = "built-in";

fn config_map(name: &str) -> Arc<ConfigMap> {
    let mut map = ConfigMap::default();
    map.metadata.name = Some(name.into());
    Arc::new(map)
}

fn revision(name: &str) -> Revision {
    if name == BUILT_IN {
        return Revision::default();
    }
    let fingerprint = fingerprint(&config_map(name));
    Revision { config_map: Some(name.into()), fingerprint, ..Revision::default() }
}

fn name(revision: &Revision) -> &str {
    revision.config_map.as_deref().unwrap_or(BUILT_IN)
}

fn driver(name: &str) -> Arc<Serving> {
    Serving::lazy(revision(name), std::future::pending())
}

fn found(name: &str) -> Outcome {
    let revision = Some(revision(name));
    Outcome::Found(Some(Box::new(KeptRevision {
        number: 1,
        created: None,
        revision,
        packed: None,
    })))
}

fn loaded(name: &str) -> Outcome {
    Outcome::Loaded((driver(name), None))
}

fn ready(name: &str) -> Outcome {
    Outcome::Ready(driver(name), None)
}

fn refused(cause: &str, may_pass: bool) -> Outcome {
    Outcome::Refused(Refusal { cause: cause.into(), may_pass })
}

struct Host {
    swap: Swap,
    lease: Lease,
}

impl Host {
    fn new(lease: Lease) -> Self {
        Self { swap: Swap::default(), lease }
    }

    /// Has put ConfigMap `name` into service, and done all that it may with this lease.
    fn serving(name: &str, lease: Lease) -> Self {
        let mut host = Self::new(lease);
        host.want(&[name], "find");
        host.give(Outcome::Found(None), "load");
        host.give(loaded(name), "check");
        host.give(ready(name), if lease == Lease::NotHeld { "await" } else { "record" });
        if lease != Lease::NotHeld {
            host.swap.unkept.clear();
            host.give(Outcome::Recorded, "idle");
        }
        host
    }

    #[track_caller]
    fn want(&mut self, names: &[&str], next: &str) {
        let maps = names.iter().copied().map(config_map).collect();
        self.swap.want(&Some(maps), Some(driver(BUILT_IN)), self.lease);
        assert_eq!(self.step(), next);
    }

    #[track_caller]
    fn give(&mut self, outcome: Outcome, next: &str) {
        self.swap.advance(outcome, self.lease);
        assert_eq!(self.step(), next);
    }

    fn step(&self) -> &str {
        match self.swap.step {
            Step::Idle => "idle",
            Step::FindKept => "find",
            Step::Restore(_) => "restore",
            Step::Load(_) => "load",
            Step::Check(..) => "check",
            Step::AwaitLease(None) => "await",
            Step::AwaitLease(Some(_)) => "await or retry",
            Step::Record => "record",
            Step::Pause(_) => "pause",
        }
    }

    fn calls_get(&self) -> &str {
        match &self.swap.availability {
            Availability::Deciding => "a wait",
            Availability::Serving(driver) => name(&driver.revision),
            Availability::Refused(why) => why,
            Availability::None => "no driver",
        }
    }

    fn unkept(&self) -> Vec<&str> {
        self.swap.unkept.iter().map(|(revision, _)| name(revision)).collect()
    }
}

#[test]
fn the_present_driver_serves_until_its_successor_is_checked() {
    let mut host = Host::serving("old", Lease::Held);
    host.want(&["new", "ignored"], "load");
    host.give(loaded("new"), "check");
    assert_eq!((host.calls_get(), host.unkept()), ("old", vec![]));
    host.give(ready("new"), "record");
    assert_eq!((host.calls_get(), host.unkept()), ("new", vec!["new"]));
    host.give(Outcome::Recorded, "idle");
    // A rival's coming or going changes only the verdict.
    host.want(&["new"], "record");
}

#[test]
fn a_lasting_refusal_leaves_the_last_good_driver_and_is_not_retried() {
    let mut host = Host::serving("old", Lease::Held);
    host.want(&["bad"], "load");
    host.give(refused("garbage", false), "record");
    host.give(Outcome::Recorded, "idle");
    assert_eq!((host.calls_get(), host.swap.refusal.is_some()), ("old", true));
    host.want(&[], "record");
    assert_eq!((host.calls_get(), host.swap.refusal.is_some()), (BUILT_IN, false));
}

#[test]
fn a_passing_refusal_is_retried_ever_less_often_without_loading_again() {
    let mut host = Host::serving("old", Lease::Held);
    host.want(&["strict"], "load");
    host.give(loaded("strict"), "check");
    for seconds in [1, 2, 4, 8, 16].into_iter().chain([30; 40]) {
        host.give(refused("it rejects a class", true), "record");
        // A write that keeps failing does not stop the retries.
        host.give(if seconds < 8 { Outcome::Recorded } else { Outcome::NotRecorded }, "pause");
        assert!(matches!(host.swap.step, Step::Pause(it) if it == Duration::from_secs(seconds)));
        host.give(Outcome::Waited, "check");
    }
    host.give(ready("strict"), "record");
    assert_eq!((host.calls_get(), host.swap.refusal.is_some()), ("strict", false));
}

#[test]
fn a_failed_write_alone_is_repeated_and_the_newest_revisions_wait_for_it() {
    let mut host = Host::serving("0", Lease::Held);
    let names = ["1", "2", "3", "4", "5", "6", "7"];
    for name in names {
        host.want(&[name], "load");
        host.give(loaded(name), "check");
        host.give(ready(name), "record");
        host.give(Outcome::NotRecorded, "pause");
        host.give(Outcome::Waited, "record");
    }
    assert_eq!(host.unkept(), names[names.len() - KEPT_REVISIONS..]);
}

#[test]
fn the_built_in_driver_stands_in_for_a_config_map_only_if_it_was_called() {
    let nothing = "no driver serves, as ConfigMap bad is refused: garbage";
    for (was_called, meanwhile, in_the_end, unkept) in
        [(false, "a wait", nothing, vec![]), (true, BUILT_IN, BUILT_IN, vec![BUILT_IN])]
    {
        let mut host = Host::new(Lease::Held);
        host.want(&[], "record");
        if was_called {
            host.swap.present.as_ref().unwrap().mark_used();
        }
        host.want(&["bad"], "load");
        host.give(Outcome::Slow, "load");
        assert_eq!(host.calls_get(), meanwhile);
        host.give(refused("garbage", false), "record");
        assert_eq!((host.calls_get(), host.unkept()), (in_the_end, unkept));
    }
}

#[test]
fn a_restart_serves_the_kept_revision_and_does_not_load_an_unchanged_config_map() {
    let mut host = Host::new(Lease::Held);
    host.want(&["tagged"], "find");
    host.give(found("tagged"), "restore");
    // The tag may have moved, so the ConfigMap is no substitute.
    host.give(refused("the registry is down", true), "await or retry");
    host.give(Outcome::LeaseWon, "find");
    host.give(found("tagged"), "restore");
    host.give(ready("tagged"), "record");
    assert_eq!(host.calls_get(), "tagged");
}

#[test]
fn a_restored_built_in_driver_serves_only_once_the_config_map_is_slow_or_refused() {
    for (outcome, next) in [(Outcome::Slow, "load"), (refused("garbage", false), "record")] {
        let mut host = Host::new(Lease::Held);
        host.want(&["new"], "find");
        host.give(found(BUILT_IN), "restore");
        host.give(ready(BUILT_IN), "load");
        assert_eq!(host.calls_get(), "a wait");
        host.give(outcome, next);
        assert_eq!(host.calls_get(), BUILT_IN);
    }
}

#[test]
fn a_refusal_also_says_why_the_last_good_driver_is_lost_and_that_is_tried_again() {
    let mut host = Host::new(Lease::Needless);
    host.want(&["bad"], "find");
    host.give(found("old"), "restore");
    host.give(refused("damaged", false), "load");
    host.give(refused("garbage", false), "record");
    assert!(host.calls_get().ends_with("garbage; nor can the last good driver be loaded: damaged"));
    host.give(Outcome::Recorded, "pause");
    host.give(Outcome::Waited, "find");
    host.give(found("old"), "restore");
    host.give(ready("old"), "record");
    assert_eq!(host.calls_get(), "old");
}

#[test]
fn a_standby_records_only_once_it_leads_and_only_its_latest_revision() {
    let mut host = Host::serving("1", Lease::NotHeld);
    host.want(&["2"], "load");
    host.give(loaded("2"), "check");
    host.give(ready("2"), "await");
    assert_eq!(host.calls_get(), "2");
    host.lease = Lease::Held;
    host.give(Outcome::LeaseWon, "record");
    assert_eq!(host.unkept(), ["2"]);
}

#[test]
fn who_wins_the_lease_under_a_refusal_looks_for_a_revision_that_it_missed() {
    for lease in [Lease::NotHeld, Lease::Held] {
        let mut host = Host::serving("old", lease);
        host.lease = Lease::NotHeld;
        host.want(&["bad"], "load");
        // Holding the lease by now does not show that nobody else has led in between.
        host.lease = Lease::Held;
        host.give(refused("garbage", false), "await");
        host.give(Outcome::LeaseWon, "find");
        assert_eq!((host.calls_get(), host.unkept()), ("a wait", vec![]));
        host.give(found("missed"), "restore");
        host.give(ready("missed"), "record");
        assert_eq!(host.calls_get(), "missed");
    }
}

#[test]
fn without_the_right_to_list_config_maps_nothing_is_recorded() {
    for (built_in, expected) in [(Some(driver(BUILT_IN)), BUILT_IN), (None, "no driver")] {
        let mut host = Host::new(Lease::Held);
        host.swap.want(&None, built_in, Lease::Held);
        assert_eq!((host.step(), host.calls_get(), host.unkept()), ("idle", expected, vec![]));
    }
}
