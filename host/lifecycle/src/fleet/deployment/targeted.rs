//! The autoscaler's requests to delete particular Machines.
//!
//! The Machines are marked first. Only then do the smaller size and the time of the request reach
//! the set, in one write, so it never picks another Machine.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rootstock_api::{Machine, Phase, keys, whole_seconds};

use super::pool::Pool;
use crate::fleet::member::{Fate, time_annotation};
use crate::{BURST, Edit, Kind, Plan};

struct Request<'a> {
    machine: &'a Machine,
    /// Older autoscalers give none.
    time: Option<&'a str>,
}

/// Marks the Machines named, and keeps the list tidy. False if all is done.
pub fn mark(pool: &Pool, plan: &mut Plan) -> bool {
    let meta = &pool.deployment.metadata;
    let Some(list) = meta.annotation(keys::TRIGGER_DELETION) else { return false };
    let requests = open_requests(pool, list);
    let mut tidy = Edit::new(Kind::Deployment, meta);
    tidy.lock();
    let scaler_time =
        time_annotation(meta, keys::SCALER_TIME).unwrap_or(whole_seconds(pool.facts.now));
    let scaler_time = scaler_time.to_string();
    if requests.iter().any(|request| request.time.is_none()) {
        tidy.annotate(keys::SCALER_TIME, Some(&scaler_time));
    }
    let entry = |request: &Request| {
        format!("{}~{}", request.machine.metadata.name, request.time.unwrap_or(&scaler_time))
    };
    let list = requests.iter().map(entry).collect::<Vec<_>>().join(",");
    tidy.annotate(keys::TRIGGER_DELETION, Some(list.as_str()).filter(|list| !list.is_empty()));
    if plan
        .write(tidy.action(), "date the requests for deletion, and drop those that are settled")
        .is_wanted()
    {
        return true;
    }
    let marks = requests.iter().filter_map(|Request { machine, time }| {
        let mut edit = Edit::new(Kind::Machine, &machine.metadata);
        if time_annotation(&machine.metadata, keys::MARKED_FOR_DELETION).is_none() {
            edit.annotate(keys::MARKED_FOR_DELETION, *time);
        }
        edit.annotate(keys::PRIORITY, Some("1")).action()
    });
    marks.take(BURST).for_each(|action| _ = plan.write(Some(action), "the autoscaler named it"));
    !plan.steps().is_empty()
}

/// The well-formed entries that name a Machine of this deployment which is not on its way out.
fn open_requests<'a>(pool: &'a Pool, list: &'a str) -> Vec<Request<'a>> {
    let mut seen = BTreeSet::new();
    let request = |entry: &'a str| {
        let (name, time) =
            entry.split_once('~').map_or((entry, None), |(name, time)| (name, Some(time)));
        if time.is_some_and(|time| time.parse::<Timestamp>().is_err()) {
            return None;
        }
        let member = pool.set_views().find_map(|view| view.census.members().get(name))?;
        let is_open = member.fate != Fate::Leaving && *member.machine.phase() != Phase::Failed;
        (is_open && seen.insert(name)).then_some(Request { machine: &member.machine, time })
    };
    list.split(',').map(str::trim).filter_map(request).collect()
}
