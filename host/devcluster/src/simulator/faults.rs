//! What can go wrong with a call.

use std::time::{Duration, Instant};

use super::call::{Call, Calls, Refusal};

#[derive(Clone, Debug)]
pub enum Fault {
    /// The calls share a token bucket, which starts full.
    Throttle {
        per_second: f64,
        burst: f64,
    },
    /// The call takes effect, and its connection breaks.
    LoseReply,
    /// The call does not see what is younger than this.
    Lag(Duration),
    /// The call takes effect this late, even if its sender has gone by then.
    HangRequest(Duration),
    /// The call takes effect at once, and is answered this late.
    HangReply(Duration),
    Refuse(Refusal),
}

pub(super) struct Rule {
    calls: Box<dyn Calls>,
    fault: Fault,
    times: usize,
    /// The tokens that a throttle's bucket lacked, and when.
    spent: (f64, Instant),
}

impl Rule {
    pub fn new(times: usize, calls: impl Calls, fault: Fault) -> Self {
        Self { calls: Box::new(calls), fault, times, spent: (0.0, Instant::now()) }
    }
}

/// All that is wrong with one call.
#[derive(Default)]
pub(super) struct Effects {
    pub refusal: Option<Refusal>,
    pub loses_reply: bool,
    pub lag: Duration,
    pub request_delay: Duration,
    pub reply_delay: Duration,
}

/// Applies the rules in their order. A refused call uses up none of the later ones.
pub(super) fn apply(rules: &mut [Rule], call: &Call, throttled: &Refusal) -> Effects {
    let mut effects = Effects::default();
    for rule in rules.iter_mut().filter(|rule| rule.times > 0 && rule.calls.include(call)) {
        rule.times -= 1;
        match rule.fault.clone() {
            Fault::Throttle { per_second, burst } => {
                let spent =
                    (rule.spent.0 - rule.spent.1.elapsed().as_secs_f64() * per_second).max(0.0);
                if spent + 1.0 <= burst {
                    rule.spent = (spent + 1.0, Instant::now());
                } else {
                    let retry_after = Some(((spent + 1.0 - burst) / per_second).ceil() as u64);
                    effects.refusal = Some(Refusal { retry_after, ..throttled.clone() });
                }
            }
            Fault::LoseReply => effects.loses_reply = true,
            Fault::Lag(lag) => effects.lag = effects.lag.max(lag),
            Fault::HangRequest(delay) => effects.request_delay = delay,
            Fault::HangReply(delay) => effects.reply_delay = delay,
            Fault::Refuse(refusal) => effects.refusal = Some(refusal),
        }
        if effects.refusal.is_some() {
            break;
        }
    }
    effects
}
