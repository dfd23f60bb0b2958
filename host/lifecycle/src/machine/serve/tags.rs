//! Keeping a live VM's tags as its class has them.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::keys;

use crate::driver::{Answer, Error, Progress, Request};
use crate::machine::class::{Blueprint, TagRecord, tags_in_doubt};
use crate::machine::vm::{CREATE, INITIALIZE, KnownVm};
use crate::machine::{Draft, View};
use crate::{Kind, Purpose, Target, doubling};

/// How long a call without a clear answer may yet take effect, and so undo a later one.
const LATEST_LANDING: Duration = Duration::from_mins(2);

#[derive(Default)]
pub struct Tags {
    /// What the VM has been given, until the Machine records it.
    applied: Option<String>,
    /// With the class's epoch, as a change may mend the cause.
    retry: (u64, Timestamp),
    failures: u32,
    /// A call made before then leaves the record in doubt, and is made again.
    settles_at: Option<Timestamp>,
}

impl Tags {
    pub fn advance(
        &mut self,
        view: &View,
        vm: &KnownVm,
        first_seen: Option<&Blueprint>,
        draft: &mut Draft,
    ) {
        let Some(wanted) = view.blueprint().and_then(|class| class.tags.as_deref()) else { return };
        let stored = view.meta().annotation(keys::TAGS);
        self.applied.take_if(|applied| Some(&**applied) == stored);
        let record = stored.or_else(|| first_seen?.tags.as_deref()).unwrap_or(wanted);
        if record == wanted || view.machine.provider_id().is_none() {
            return;
        }
        let parse = |it| serde_json::from_str::<TagRecord>(it).unwrap_or_default();
        // Doubt that is found at first sight may be that of a predecessor's call.
        let now = view.facts.now;
        let settles_at = *self.settles_at.get_or_insert_with(|| {
            let is_in_doubt = parse(record).values().any(String::is_empty);
            if is_in_doubt { now + LATEST_LANDING } else { Timestamp::MIN }
        });
        // What a call may change is put in doubt first, so that no key is forgotten after a crash.
        let next = self.applied.clone().unwrap_or_else(|| tags_in_doubt(record, wanted));
        let change = view.edit().annotate(keys::TAGS, Some(&next)).lock().action();
        if draft.plan.write(change, "its class's tags have changed").is_wanted()
            || draft.calls_driver()
            || (self.retry.0 == view.class_epoch() && draft.defer_until(self.retry.1))
        {
            return;
        }
        let [has, wants] = [record, wanted].map(parse);
        let dropped = has.into_keys().filter(|key| !wants.contains_key(key)).collect();
        let request = Request::SetTags(vm.calls.machine(view, &[CREATE, INITIALIZE]), dropped);
        let record = if now < settles_at { next } else { wanted.to_owned() };
        draft.call(Purpose::SetTags { record }, request, "its class's tags have changed");
    }

    /// `warned` has the classes that have had their one Warning.
    pub fn answered(
        &mut self,
        view: &View,
        record: &str,
        answer: Result<Answer, Error>,
        warned: &mut BTreeSet<u64>,
        draft: &mut Draft,
    ) {
        let wait = match answer {
            Ok(Answer::Tagged(Progress::Again(wait))) => wait,
            Ok(_) => {
                (self.applied, self.failures) = (Some(record.to_owned()), 0);
                return self.retry = (view.class_epoch(), self.settles_at.unwrap_or_default());
            }
            Err(error) => {
                if !error.nothing_done {
                    self.settles_at = Some(view.facts.now + LATEST_LANDING);
                }
                let class = view.facts.cache.classes.get(&view.machine.spec.class.name);
                let is_lasting = !error.throttled && !error.code.is_transient();
                if let Some(class) =
                    class.filter(|_| is_lasting && warned.insert(view.class_epoch()))
                {
                    let message =
                        format!("Cannot change the tags of {}: {}", view.name(), error.message);
                    draft.plan.warn(
                        Target::of(Kind::Class, &class.metadata),
                        "TagsNotChanged",
                        message,
                    );
                }
                self.failures += u32::from(!error.throttled);
                let backoff =
                    doubling(Duration::from_secs(2), self.failures, Duration::from_mins(15));
                backoff.max(error.retry_after.unwrap_or_default())
            }
        };
        self.retry = (view.class_epoch(), view.facts.now + wait);
    }
}
