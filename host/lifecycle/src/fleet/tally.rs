//! The counts and failures that sets and deployments report.

use rootstock_api::FailedMachine;

use super::preservation::is_preserved_failed;
use super::roster::Roster;

/// `failedMachines` ends at about this many bytes, so that the API server can store the status.
const FAILURES_SIZE: usize = 512 << 10;
/// What an entry takes besides its description and provider ID.
const FAILURE_OVERHEAD: usize = 350;

#[derive(Default)]
pub struct Tally {
    /// Failed ones and those being deleted included.
    pub replicas: i32,
    pub ready: i32,
    pub available: i32,
    pub preserved_failed: i32,
}

impl Tally {
    pub fn of<'a>(rosters: impl IntoIterator<Item = &'a Roster<'a>>) -> Self {
        let mut tally = Self::default();
        for roster in rosters {
            let counts = roster.census.counts();
            tally.replicas += narrow(roster.census.members().len() as i64);
            tally.available += narrow(counts.available);
            tally.ready += narrow(counts.ready);
            tally.preserved_failed +=
                narrow(roster.count_irregular(|member| is_preserved_failed(&member.machine)));
        }
        tally
    }
}

/// In order of name.
pub fn failed_machines<'a>(
    rosters: impl IntoIterator<Item = &'a Roster<'a>>,
) -> Vec<FailedMachine> {
    let most = FAILURES_SIZE.div_ceil(FAILURE_OVERHEAD);
    let mut failed: Vec<_> = (rosters.into_iter())
        .flat_map(|roster| roster.census.failing().take(most).map(|machine| (machine, roster.set)))
        .collect();
    failed.sort_by_key(|(machine, _)| &machine.metadata.name);
    let mut size = 0;
    let listed = failed.into_iter().take_while(|(machine, _)| {
        let fits = size < FAILURES_SIZE;
        size += FAILURE_OVERHEAD + machine.spec.provider_id.len();
        size += machine.status.last_operation.description.len();
        fits
    });
    let entries = listed.map(|(machine, set)| FailedMachine {
        name: machine.metadata.name.clone(),
        provider_id: machine.spec.provider_id.clone(),
        last_operation: machine.status.last_operation.clone(),
        owner_ref: set.metadata.name.clone(),
    });
    entries.collect()
}

/// A count as the API stores it.
pub fn narrow(count: i64) -> i32 {
    i32::try_from(count.max(0)).unwrap_or(i32::MAX)
}
