//! A class whose cloud has no capacity tries one Machine at a time.

use std::time::Duration;

use jiff::Timestamp;

use crate::driver::{Answer, Code, Error, VmState};
use crate::{Facts, Outcome, doubling};

const FIRST_PROBE_AFTER: Duration = Duration::from_secs(15);
/// The autoscaler looks every 10 s, and only at Machines that wait for a VM.
const SEEN_BY_AUTOSCALER: Duration = Duration::from_mins(1);
const LONGEST_PROBE_GAP: Duration = Duration::from_mins(2);

#[derive(Default)]
pub struct Capacity {
    shortage: Option<Shortage>,
    /// How many shortages have ended. Each lets the class's Machines retry at once.
    pub recoveries: u64,
}

struct Shortage {
    error: Error,
    probes: u32,
    next_probe: Timestamp,
}

pub enum Admission {
    Free,
    /// It is the one that tries.
    Probe,
    Refused {
        error: Error,
        until: Timestamp,
    },
}

fn next_probe(facts: Facts, probes: u32) -> Timestamp {
    let longest = facts.settings.resource_exhausted_retry.min(LONGEST_PROBE_GAP);
    facts.now + doubling(FIRST_PROBE_AFTER, probes, longest)
}

impl Capacity {
    pub fn lacking(&mut self, facts: Facts, error: &Error) {
        if !self.is_lacking(facts) {
            let next_probe = next_probe(facts, 0);
            self.shortage = Some(Shortage { error: error.clone(), probes: 0, next_probe });
        }
    }

    /// A cloud may accept a launch, and only then find no room for it.
    pub fn note_ended_vm(&mut self, facts: Facts, outcome: &Outcome) {
        if let Outcome::Driver(Ok(answer)) = outcome
            && let Answer::Status(Some(vm)) | Answer::Created { vm: Some(vm), .. } = answer
            && vm.state == VmState::Terminal
            && vm.reason_code == Some(Code::ResourceExhausted)
        {
            self.lacking(facts, &Error::new(Code::ResourceExhausted, vm.explain()));
            if let Some(shortage) = &mut self.shortage {
                shortage.next_probe = shortage.next_probe.max(facts.now + SEEN_BY_AUTOSCALER);
            }
        }
    }

    /// Returns whether that ends a shortage.
    pub fn found(&mut self) -> bool {
        self.shortage.take().inspect(|_| self.recoveries += 1).is_some()
    }

    /// If nobody has tried for a while, what is known is out of date.
    pub fn is_lacking(&self, facts: Facts) -> bool {
        self.shortage.as_ref().is_some_and(|it| facts.now <= it.next_probe + LONGEST_PROBE_GAP)
    }

    pub fn admit(&mut self, facts: Facts) -> Admission {
        if !self.is_lacking(facts) {
            self.shortage = None;
        }
        let Some(shortage) = &mut self.shortage else { return Admission::Free };
        if facts.now < shortage.next_probe {
            return Admission::Refused {
                error: shortage.error.clone(),
                until: shortage.next_probe,
            };
        }
        shortage.probes += 1;
        shortage.next_probe = next_probe(facts, shortage.probes);
        Admission::Probe
    }
}
