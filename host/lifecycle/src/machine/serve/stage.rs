//! All that is done for a Machine in service, in order.

use rootstock_api::Phase;

use super::drift::Drift;
use super::tags::Tags;
use super::{health, requests};
use crate::machine::{Draft, KnownVm, Shared, View};

/// The steps of its health and of an update are all stored, in its phase and on its Node.
#[derive(Default)]
pub struct Serving {
    drift: Drift,
    pub tags: Tags,
}

impl Serving {
    pub fn advance(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        shared: &mut Shared,
        draft: &mut Draft,
    ) {
        health::advance(view, vm, shared, draft);
        // Its health is written first, and waits for none of the rest.
        if draft.differs() && draft.plan.arbiter.refusal(&view.target()).is_none() {
            return;
        }
        let finding = shared.surveys.finding(view);
        if let Some((reason, message)) = finding.and_then(|finding| finding.oddity) {
            draft.warn_once(reason, message);
        }
        requests::pass_on(view, shared.surveys.notice(view), draft);
        self.drift.advance(view, finding, draft);
        if matches!(view.phase(), Phase::Running | Phase::Available) {
            self.tags.advance(view, vm, self.drift.first_seen.as_deref(), draft);
        }
    }
}
