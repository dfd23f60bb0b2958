//! How much of the subscription's reads a large fleet takes, on the test's own clock.

use std::collections::BTreeSet;
use std::time::Duration;

use rootstock_guest_sdk::{Deletion, Progress};

use super::*;

const PERIOD: Duration = Duration::from_mins(5);

/// Every VM is in this state for ever, and ARM has `left` reads in its bucket.
fn azure_with_vms(state: &'static str, left: u32) -> TestHost {
    azure(move |request| {
        let vm = Response::new(200, json!({"properties": {"provisioningState": state}}));
        let vm = vm.with_header("x-ms-ratelimit-remaining-subscription-reads", left.to_string());
        (request.method == Method::Get).then_some(vm)
    })
}

/// Calls `step` for each Machine whenever it has asked to be. Gives the reads a second, apart from
/// each Machine's first.
fn rate(host: &TestHost, machines: usize, step: impl Fn() -> Duration) -> f64 {
    let mut due: BTreeSet<_> = (0..machines).map(|machine| (Duration::ZERO, machine)).collect();
    let mut now = Duration::ZERO;
    while let Some((at, machine)) = due.pop_first().filter(|(at, _)| *at < PERIOD) {
        host.advance(at - std::mem::replace(&mut now, at));
        due.insert((now + step(), machine));
    }
    (sent(host, Method::Get, "").len() - machines) as f64 / PERIOD.as_secs_f64()
}

fn creation_rate(machines: usize, left: u32) -> f64 {
    let (host, class) = (azure_with_vms("Creating", left), class(&spec()));
    rate(&host, machines, || match create(&host, &class).unwrap().progress {
        Progress::Again(wait) => wait,
        Progress::Done => panic!("the VM is not ready"),
    })
}

#[test]
fn creations_share_eight_reads_a_second_or_two_while_reads_are_scarce() {
    let rates =
        [(5, 249), (500, 249), (500, 100)].map(|(machines, left)| creation_rate(machines, left));
    assert_eq!(rates.map(f64::round), [1.0, 8.0, 2.0]);
}

#[test]
fn deletions_do_too() {
    let (host, class) = (azure_with_vms("Deleting", 249), class(&spec()));
    let machine = Machine::new("vm");
    let step = || match Azure::delete(&host.context(), &class, &machine).unwrap().progress {
        Deletion::Again(wait) => wait,
        other => panic!("{other:?}"),
    };
    assert_eq!(rate(&host, 500, step).round(), 8.0);
}

#[test]
fn status_is_throttled_beyond_four_reads_a_second() {
    let (host, class) = (azure_with_vms("Succeeded", 249), class(&spec()));
    let step = || {
        let answer = Azure::status(&host.context(), &class, &Machine::new("vm"));
        assert!(answer.err().is_none_or(|error| error.throttled && error.nothing_done));
        Duration::from_secs(5)
    };
    assert_eq!(rate(&host, 100, step).round(), 4.0);
}
