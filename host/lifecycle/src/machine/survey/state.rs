//! What the cloud has said of healthy Machines, and when it may be asked next.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use jiff::Timestamp;

use crate::driver::{Notice, Validation};
use crate::machine::View;
use crate::vm_key;

/// Of a cloud's read rate, one part in this many is taken.
const SHARE: u32 = 10;

#[derive(Default)]
pub struct Surveys {
    /// By Machine name.
    pub findings: HashMap<String, Finding>,
    pub(super) rounds: BTreeMap<String, Round>,
    /// By notice scope.
    pub(super) notices: BTreeMap<String, Notices>,
    /// By throttle scope, when the reads so far are paid for.
    free_from: BTreeMap<String, Timestamp>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Finding {
    pub uid: String,
    /// The hash of the `providerSpec` that `drift` is about.
    pub spec: String,
    pub drift: BTreeSet<String>,
    pub notice: Option<Notice>,
    /// The reason and message of a Warning.
    pub oddity: Option<(&'static str, &'static str)>,
    pub(super) was_alive: bool,
}

/// One class's way through its Machines.
pub(super) struct Round {
    pub next: Timestamp,
    /// The last Machine that this round has asked about.
    pub reached: Option<String>,
    /// The turn that its next call has been given.
    pub turn: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct Notices {
    pub next: Timestamp,
    /// By the key of their VM.
    pub open: BTreeMap<String, Notice>,
    /// How many missing rights the last Warning named.
    pub told: usize,
}

impl Surveys {
    pub fn finding(&self, view: &View) -> Option<&Finding> {
        self.findings.get(view.name()).filter(|finding| finding.uid == view.meta().uid)
    }

    pub fn notice(&self, view: &View) -> Option<&Notice> {
        let listed = || {
            let scope = view.class?.valid()?.notice_scope.as_ref()?;
            let open = Some(&self.notices.get(scope)?.open).filter(|open| !open.is_empty())?;
            open.get(&*vm_key(view.machine.provider_id()?))
        };
        listed().or_else(|| self.finding(view)?.notice.as_ref())
    }

    /// Books `reads`, and gives the time at which they may go.
    pub(super) fn book(&mut self, class: &Validation, reads: u32, now: Timestamp) -> Timestamp {
        self.free_from.retain(|_, time| *time > now);
        let free_from = self.free_from.entry(class.throttle_scope.clone()).or_insert(now);
        std::mem::replace(free_from, *free_from + class.read_gap * SHARE * reads)
    }
}
