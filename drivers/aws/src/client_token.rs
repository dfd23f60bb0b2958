//! Launches with a client token, so that no repeat makes a second instance.
//!
//! EC2 binds a token to its first parameters even if it refuses the launch, so a mended class needs
//! another. A Machine has a fixed series of them, which begins with its idempotency key. It moves
//! on only when EC2 says that a token is bound to other parameters and the token is known to have
//! launched nothing. Losing the step state therefore costs time, and never safety.

use std::time::{Duration, SystemTime};

use rootstock_guest_sdk::{Class, Code, Error, Launch, Machine, Operation, Result, VmState};
use serde::{Deserialize, Serialize};

use crate::{
    ec2::{Ec2, Instance, Params, credentials::digest},
    initialize::VISIBILITY_POLL,
};

const SERIES_LENGTH: u32 = 8;
/// An instance that no lookup has shown for this long does not exist.
const LONGEST_LAG: Duration = Duration::from_mins(5);

/// Create's step state while there is no instance: the latest use of a token.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Attempt {
    /// Its place in the series.
    token: u32,
    /// Digests of `providerSpec`, and of all else that the parameters are made from.
    spec: String,
    rest: String,
    refused: bool,
    /// Since when the token has been bound to other parameters, in seconds of Unix time.
    bound_since: Option<u64>,
}

impl Attempt {
    /// For a token that is bound to other parameters than `next`'s, and whose lookup finds nothing.
    fn launched_nothing(&self, next: &Self) -> bool {
        // A launch may have followed the refusal and left no state. But the host sends a changed
        // `providerSpec` only once such a launch would show. It does not wait so for other changes.
        let is_mended = self.refused && self.spec != next.spec && self.rest == next.rest;
        let lag = next
            .bound_since
            .zip(self.bound_since_for(next))
            .map(|(now, since)| now.saturating_sub(since));
        self.token == next.token && (is_mended || lag > Some(LONGEST_LAG.as_secs()))
    }

    fn bound_since_for(&self, next: &Self) -> Option<u64> {
        self.bound_since.filter(|_| {
            (self.token, &self.spec, &self.rest) == (next.token, &next.spec, &next.rest)
        })
    }
}

pub fn run_instance(
    ec2: &Ec2,
    class: &Class,
    machine: &Machine,
    launch: &Launch,
    params: &Params,
) -> Result<Instance> {
    let last: Attempt = machine.state_from(Operation::Create).unwrap_or_default();
    let mut attempt = Attempt {
        token: last.token.min(SERIES_LENGTH - 1),
        spec: digest(&class.provider_spec),
        rest: digest(
            [
                machine.node_template.as_bytes(),
                &launch.user_data,
                class.cluster_mark().unwrap_or_default().as_bytes(),
            ]
            .concat(),
        ),
        ..Attempt::default()
    };
    loop {
        let mut params = params.clone();
        params.put("ClientToken", token(machine, attempt.token));
        let failure = match ec2.call("RunInstances", params) {
            Ok(reply) => return Instance::launched(&reply),
            Err(failure) if failure.is_token_spent() => failure,
            Err(failure) => return Err(note(failure.into(), attempt)),
        };
        if let Some(instance) = earlier_launch(ec2, machine).map_err(used_before)? {
            return Ok(instance);
        }
        let now = ec2.context.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        attempt.bound_since = Some(now.as_secs());
        let is_free = failure.is_parameter_mismatch() && last.launched_nothing(&attempt);
        if !is_free || attempt.token + 1 == SERIES_LENGTH {
            attempt.bound_since = last.bound_since_for(&attempt).or(attempt.bound_since);
            let hidden = Error::unavailable("EC2 shows no instance for it yet");
            return Err(used_before(hidden).with_retry_after(VISIBILITY_POLL).with_state(&attempt));
        }
        (attempt.token, attempt.bound_since) = (attempt.token + 1, None);
    }
}

/// What any of the Machine's tokens has launched.
pub fn instances(ec2: &Ec2, machine: &Machine) -> Result<Vec<Instance>> {
    let tokens: Vec<String> = (0..SERIES_LENGTH).map(|place| token(machine, place)).collect();
    ec2.with_client_tokens(&tokens.iter().map(String::as_str).collect::<Vec<_>>())
}

/// EC2 takes 64 characters at most.
fn token(machine: &Machine, place: u32) -> String {
    let key = &machine.idempotency_key;
    if place == 0 { key.clone() } else { format!("{key:.60}-{place}") }
}

fn note(error: Error, attempt: Attempt) -> Error {
    let refused = matches!(error.code, Code::ResourceExhausted | Code::InvalidArgument);
    match (error.nothing_done, refused) {
        // Throttled or denied before the token was looked at.
        (true, false) => error,
        (refused, _) => error.with_state(&Attempt { refused, ..attempt }),
    }
}

fn earlier_launch(ec2: &Ec2, machine: &Machine) -> Result<Option<Instance>> {
    // A token that was used in two zones has two instances; a live one matters more.
    Ok(instances(ec2, machine)?.into_iter().max_by_key(|each| each.state != VmState::Terminal))
}

fn used_before(mut error: Error) -> Error {
    error.nothing_done = false;
    error.context("this Machine's client token was used before")
}
