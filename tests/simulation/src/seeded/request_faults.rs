//! Faults that strike single requests, at random, throughout the storm.

use std::time::Duration;

use fastrand::Rng;
use rootstock_lifecycle::Outcome;
use rootstock_lifecycle::driver::{Code, Error};

use super::bounds::{API_DELAY, CLOUD_DELAY};
use crate::api::refusal;
use crate::{Fault, Request, Verb, World};

type Draw = fn(&Request, &mut Rng) -> Fault;

const FAULTS: [Draw; 6] = [
    |_, random| Fault::Crash(Duration::from_millis(random.u64(1..10_000))),
    |_, _| Fault::LoseReply,
    |request, random| Fault::Answer(Box::new(refuse(request, random))),
    |request, random| Fault::Delay(wait(request, random)),
    |request, random| Fault::SlowReply(wait(request, random)),
    |request, random| Fault::LandLate(wait(request, random)),
];

/// Each seed gets some kinds at some rate: all kinds at once would hide the faults that need a
/// long stretch without one of them.
pub(super) fn begin(world: &mut World, mut random: Rng) {
    let kinds: Vec<Draw> = FAULTS.into_iter().filter(|_| random.bool()).collect();
    let one_in = [5, 15, 50][random.usize(..3)];
    world.rules.push(Box::new(move |request| {
        let draw = (random.u32(..one_in) == 0).then(|| random.choice(&kinds))??;
        Some(draw(request, &mut random))
    }));
}

fn wait(request: &Request, random: &mut Rng) -> Duration {
    let longest = if request.verb.is_driver_call() { CLOUD_DELAY } else { API_DELAY };
    longest.mul_f64(random.f64().powi(2))
}

fn refuse(request: &Request, random: &mut Rng) -> Outcome {
    if !request.verb.is_driver_call() {
        let may_conflict = matches!(request.verb, Verb::Patch | Verb::PatchStatus);
        return Outcome::Failed(match random.u32(..3) {
            0 if may_conflict => refusal(409, "the object has been modified"),
            1 => refusal(429, "too many requests"),
            _ => refusal(500, "etcd timed out"),
        });
    }
    Outcome::Driver(Err(match random.u32(..3) {
        0 => Error {
            throttled: true,
            nothing_done: true,
            ..Error::new(Code::Unavailable, "request limit exceeded")
        },
        1 => Error {
            nothing_done: true,
            ..Error::new(Code::PermissionDenied, "the role has lapsed")
        },
        _ => Error::new(Code::Internal, "the driver trapped"),
    }))
}
