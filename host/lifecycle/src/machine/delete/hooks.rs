//! When a deletion's steps began, which hooks can put off.

use jiff::Timestamp;
use rootstock_api::{keys, whole_seconds};

use crate::machine::{Draft, View};

const PENDING: &str = "pending";

pub fn deleted_at(view: &View) -> Timestamp {
    view.meta().deletion_timestamp.unwrap_or(view.facts.now)
}

/// The drain timeout counts from here.
pub fn drain_began(view: &View) -> Timestamp {
    match view.meta().annotation(keys::DRAIN_FROM) {
        Some(PENDING) => view.facts.now,
        _ => view.time_annotation(keys::DRAIN_FROM).unwrap_or_default().max(deleted_at(view)),
    }
}

pub fn drain_deadline(view: &View) -> Timestamp {
    view.less_holds(drain_began(view)) + view.limits.drain
}

/// From when the hooks before the drain count, and those after it.
pub fn starts(view: &View) -> (Timestamp, Timestamp) {
    let drained = drained_at(view).map(|time| view.less_holds(time));
    let unrecorded = || whole_seconds(view.facts.now).min(drain_deadline(view));
    (view.less_holds(deleted_at(view)), drained.unwrap_or_else(unrecorded))
}

fn drained_at(view: &View) -> Option<Timestamp> {
    view.time_annotation(keys::DRAINED_AT).filter(|time| *time >= deleted_at(view))
}

pub fn record_pre_drain(view: &View, is_waiting: bool, draft: &mut Draft) {
    let value = match view.meta().annotation(keys::DRAIN_FROM) {
        _ if is_waiting => PENDING.to_owned(),
        Some(PENDING) => whole_seconds(view.facts.now).to_string(),
        _ => return,
    };
    let change = view.edit().annotate(keys::DRAIN_FROM, Some(&value)).action();
    draft.plan.write(change, "its drain timeout counts from the end of its hooks");
}

pub fn record_pre_terminate(view: &View, draft: &mut Draft) {
    if drained_at(view).is_none() {
        let time = whole_seconds(view.facts.now).max(deleted_at(view)).to_string();
        let change = view.edit().annotate(keys::DRAINED_AT, Some(&time)).action();
        draft.plan.write(change, "its last hooks begin");
    }
}
