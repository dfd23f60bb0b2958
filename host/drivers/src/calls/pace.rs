//! Finds the rate that a cloud allows for one throttle scope and operation. No I/O and no clock.
//!
//! Clouds throttle with token buckets. A bucket is empty at every refusal, so what was accepted
//! between two refusals, over the time between them, is its refill rate. The pace keeps just below
//! that and creeps up again, to notice when there is more room.

use std::time::{Duration, Instant};

// In calls per second.
const FIRST_GUESS: f64 = 4.0;
const SLOWEST: f64 = 0.1;
/// Added per accepted call, which makes the rate grow by this fraction each second.
const SEARCHING_GROWTH: f64 = 0.5;
const CREEPING_GROWTH: f64 = 0.004;
/// Less time than this between two refusals says too little.
const SHORTEST_MEASUREMENT: Duration = Duration::from_secs(1);
const FORGET_AFTER: Duration = Duration::from_secs(120);
/// Waiters come back within this, or a rate that has risen would find nobody to use it.
const HORIZON: Duration = Duration::from_secs(30);
const SEARCHING_HORIZON: Duration = Duration::from_secs(8);

/// Exists from a first refusal until [`Pace::is_stale`].
#[derive(Debug)]
pub struct Pace {
    rate: f64,
    measured: bool,
    /// The next free turn.
    next: Instant,
    /// The last turn promised to a caller that was sent away.
    promised: Instant,
    /// When the rate was last lowered. Calls begun before that say nothing about the present one.
    lowered: Instant,
    /// No call starts before this, as the cloud has asked.
    paused_until: Instant,
    counting_since: Instant,
    accepted: u32,
    /// The last report of a budget that has run low.
    remaining: u32,
    random: fastrand::Rng,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    At(Instant),
    /// Come back after this long.
    Later(Duration),
}

impl Pace {
    pub fn new(now: Instant, seed: u64) -> Self {
        Self {
            rate: FIRST_GUESS,
            measured: false,
            next: now + Duration::from_secs_f64(1.0 / FIRST_GUESS),
            promised: now,
            lowered: now,
            paused_until: now,
            counting_since: now,
            accepted: 0,
            remaining: u32::MAX,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Reserves a turn, unless that would come after `latest`.
    pub fn turn(&mut self, now: Instant, latest: Instant) -> Turn {
        let at = self.next.max(now);
        if at > latest.max(now) {
            return Turn::Later(self.promise(now));
        }
        self.next = at + self.interval();
        Turn::At(at)
    }

    /// Whether a call may still go that was given its turn at `given`, or went unpaced then.
    pub fn honours(&self, given: Instant, now: Instant) -> bool {
        now >= self.paused_until && given >= self.lowered
    }

    pub fn accepted(&mut self, begun: Instant, now: Instant) {
        if begun < self.counting_since {
            return;
        }
        self.accepted += 1;
        let calm = now.saturating_duration_since(self.lowered).as_secs_f64();
        let creeping = CREEPING_GROWTH * (1.0 + calm / 10.0).powi(2);
        self.rate += if self.measured { creeping.min(SEARCHING_GROWTH) } else { SEARCHING_GROWTH };
    }

    /// Takes note of a refusal, and gives the time after which its caller should come back.
    pub fn throttled(&mut self, begun: Instant, now: Instant, asked: Option<Duration>) -> Duration {
        if begun >= self.lowered {
            self.lower(now);
        }
        self.paused_until = self.paused_until.max(now + asked.unwrap_or_default());
        self.next = self.next.max(self.paused_until);
        self.promise(now)
    }

    /// A call was accepted, with little of the budget left. The pace falls for as long as that shrinks.
    pub fn scarce(&mut self, begun: Instant, now: Instant, remaining: u32) {
        self.accepted += u32::from(begun >= self.counting_since);
        if remaining < std::mem::replace(&mut self.remaining, remaining) && begun >= self.lowered {
            self.lower(now);
        }
    }

    pub fn is_stale(&self, now: Instant) -> bool {
        now > self.lowered.max(self.paused_until) + FORGET_AFTER
    }

    fn lower(&mut self, now: Instant) {
        let elapsed = now.saturating_duration_since(self.counting_since);
        let mut rate = self.rate * 0.9;
        if elapsed >= SHORTEST_MEASUREMENT {
            let refill = f64::from(self.accepted) / elapsed.as_secs_f64();
            // Few calls may also mean little demand, so one measurement at most halves the rate.
            rate = (refill * 0.95).clamp(self.rate * 0.5, rate);
            (self.measured, self.counting_since, self.accepted) = (true, now, 0);
        }
        (self.rate, self.lowered) = (rate.max(SLOWEST), now);
        // The turns that were reserved at the old rate are no longer honoured.
        self.next = now + self.interval();
    }

    fn promise(&mut self, now: Instant) -> Duration {
        let first = self.next.max(now);
        let horizon = if self.measured { HORIZON } else { SEARCHING_HORIZON };
        let at = self.promised.max(first) + self.interval();
        if at > first + horizon {
            return first - now + horizon.mul_f64(0.5 + self.random.f64());
        }
        self.promised = at;
        at - now
    }

    fn interval(&self) -> Duration {
        Duration::from_secs_f64(1.0 / self.rate)
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::BinaryHeap;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(2);
    const LATENCY: Duration = Duration::from_millis(150);

    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Step {
        Ask,
        Send { given: Instant },
        Hear { begun: Instant, accepted: bool },
    }

    /// Runs `calls` calls against a token bucket, of which 32 set out before any pace exists.
    /// Gives the seconds until all are accepted, and the number of refusals.
    fn rush(calls: usize, burst: f64, refill: impl Fn(f64) -> f64) -> (f64, usize) {
        let start = Instant::now();
        let mut pace = Pace::new(start + LATENCY, 1);
        let first = |call| {
            if call < 32 {
                (start, Step::Send { given: start })
            } else {
                (start + LATENCY, Step::Ask)
            }
        };
        let mut steps: BinaryHeap<_> = (0..calls).map(first).map(Reverse).collect();
        let (mut tokens, mut filled, mut refusals) = (burst, start, 0);
        while let Some(Reverse((now, step))) = steps.pop() {
            let next = match step {
                Step::Ask => match pace.turn(now, now + PATIENCE) {
                    Turn::At(turn) => (turn, Step::Send { given: now }),
                    Turn::Later(after) => (now + after, Step::Ask),
                },
                Step::Send { given } if now > start && !pace.honours(given, now) => {
                    (now, Step::Ask)
                }
                Step::Send { .. } => {
                    let gained = refill((now - start).as_secs_f64()) * (now - filled).as_secs_f64();
                    (tokens, filled) = (burst.min(tokens + gained), now);
                    let accepted = tokens >= 1.0;
                    tokens -= f64::from(accepted);
                    (now + LATENCY, Step::Hear { begun: now, accepted })
                }
                Step::Hear { begun, accepted: true } => {
                    pace.accepted(begun, now);
                    continue;
                }
                Step::Hear { begun, accepted: false } => {
                    refusals += 1;
                    (now + pace.throttled(begun, now, None), Step::Ask)
                }
            };
            steps.push(Reverse(next));
        }
        ((filled - start).as_secs_f64(), refusals)
    }

    #[test]
    fn a_rush_goes_at_the_refill_rate_with_few_refusals() {
        let buckets = [
            (1000, 5.0, 2.0),
            (100, 5.0, 2.0),
            (100, 2.0, 0.5),
            (1000, 20.0, 5.0),
            (1000, 20.0, 20.0),
        ];
        for (calls, burst, refill) in buckets {
            let (seconds, refusals) = rush(calls, burst, |_| refill);
            let least = (calls as f64 - burst) / refill;
            let seen = format!("{calls} at {refill}/s: {seconds:.0} s, {refusals} refusals");
            assert!(seconds < least * 1.15 + 15.0, "{seen}");
            assert!(refusals < 50 + calls / 50, "{seen}");
        }
    }

    #[test]
    fn a_budget_that_is_reported_is_never_emptied_and_its_refill_is_used() {
        let (start, limit, refill) = (Instant::now(), 400.0, 1.0);
        let (mut pace, mut left, mut now) = (Pace::new(start, 1), limit / 4.0, start);
        for _ in 0..1000 {
            let Turn::At(turn) = pace.turn(now, now + HORIZON * 100) else { panic!("no turn") };
            left += refill * (turn - now).as_secs_f64() - 1.0;
            now = turn;
            assert!(left > 0.0, "it is empty after {:?}", now - start);
            match left < limit / 4.0 {
                true => pace.scarce(now, now, left as u32),
                false => pace.accepted(now, now),
            }
        }
        assert!((now - start).as_secs_f64() < 1200.0, "{:?}", now - start);
    }

    #[test]
    fn the_pace_recovers_after_a_minute_in_which_all_is_refused() {
        let (seconds, refusals) = rush(500, 5.0, |at| if at < 60.0 { 0.0 } else { 10.0 });
        assert!(seconds < 200.0 && refusals < 150, "{seconds:.0} s, {refusals} refusals");
    }

    #[test]
    fn nothing_starts_before_the_time_that_the_cloud_asked_for() {
        let (now, asked) = (Instant::now(), Duration::from_secs(200));
        let mut pace = Pace::new(now, 1);
        assert!(pace.throttled(now, now, Some(asked)) >= asked);
        assert!(matches!(pace.turn(now, now + PATIENCE), Turn::Later(after) if after >= asked));
        assert!(!pace.honours(now, now + asked / 2));
        assert!(!pace.is_stale(now + asked));
        assert!(pace.is_stale(now + asked + FORGET_AFTER * 2));
    }

    #[test]
    fn those_who_are_sent_away_are_spread_at_the_rate() {
        let now = Instant::now();
        let mut pace = Pace::new(now, 1);
        let delays: Vec<_> = (0..10).map(|_| pace.promise(now)).collect();
        assert!(delays.windows(2).all(|pair| pair[1] - pair[0] == pace.interval()), "{delays:?}");
    }
}
