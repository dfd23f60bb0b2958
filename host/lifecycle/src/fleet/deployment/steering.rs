//! The conditions that show holds, replacements, drift and a wide outage. Each is true or absent.

use std::collections::BTreeMap;

use rootstock_api::keys;

use super::pool::Pool;
use crate::Kind;
use crate::fleet::census::Counts;
use crate::fleet::replacement::Backlog;
use crate::policy::hold::Hold;
use crate::policy::replacement::{Ground, is_wide_outage};
use crate::wait::text::count;

/// A reason and a message.
type News = Option<(&'static str, String)>;

pub fn conditions(pool: &Pool, backlog: &Backlog) -> [(&'static str, News); 4] {
    let sum =
        |of: fn(Counts) -> i64| pool.set_views().map(|view| of(view.census.counts())).sum::<i64>();
    let (silent, joined, drifted) =
        (sum(|it| it.silent), sum(|it| it.joined), sum(|it| it.drifted));
    let is_outage = is_wide_outage(silent, joined) || backlog.grounds.contains(&Ground::Outage);
    let outage = is_outage.then(|| {
        let message = format!(
            "{silent} of {joined} Nodes are silent. Their VMs are kept until a new Node has joined"
        );
        ("NodesSilent", message)
    });
    let drift = (drifted > 0)
        .then(|| ("ClassDiffers", format!("{drifted} of its Machines differ from their class")));
    [
        (keys::HELD, hold(pool).map(|hold| ("Annotated", hold.to_string()))),
        (keys::WIDE_OUTAGE, outage),
        (keys::DRIFTED, drift),
        (keys::REPLACING, replacing(backlog)),
    ]
}

fn hold<'a>(pool: &'a Pool) -> Option<Hold<'a>> {
    let cache = pool.facts.cache;
    Hold::on(Kind::Deployment, &pool.deployment.metadata).or_else(|| {
        pool.set_views().filter(|view| view.occupied() > 0).find_map(|view| {
            let mut members = view.census.irregular().iter().rev();
            cache
                .hold_over_set(view.set)
                .or_else(|| members.find_map(|it| cache.own_hold(&it.machine)))
        })
    })
}

fn replacing(Backlog { grounds, wait }: &Backlog) -> News {
    let mut counts = BTreeMap::<Ground, usize>::new();
    grounds.iter().for_each(|ground| *counts.entry(*ground).or_default() += 1);
    let counts: Vec<_> =
        counts.iter().map(|(ground, count)| format!("{ground}: {count}")).collect();
    let wait = wait.as_ref().map(|wait| format!("; {wait}")).unwrap_or_default();
    let message =
        format!("{} to be replaced ({}){wait}", count(grounds.len(), "Machine"), counts.join(", "));
    (!grounds.is_empty()).then_some(("ReplacementsDue", message))
}
