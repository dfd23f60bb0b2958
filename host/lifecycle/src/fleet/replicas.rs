//! The counts and failures that sets and deployments report.

use rootstock_api::FailedMachine;

use super::preservation::is_preserved_failed;
use super::set_view::SetView;

/// `failedMachines` ends at about this many bytes, so that the API server can store the status.
const FAILURES_SIZE: usize = 512 << 10;
/// What an entry takes besides its description and provider ID.
const FAILURE_OVERHEAD: usize = 350;

#[derive(Default)]
pub struct ReplicaCounts {
    /// Failed ones and those being deleted included.
    pub replicas: i32,
    pub ready: i32,
    pub available: i32,
    pub preserved_failed: i32,
}

impl ReplicaCounts {
    pub fn of<'a>(set_views: impl IntoIterator<Item = &'a SetView<'a>>) -> Self {
        let mut sum = Self::default();
        for view in set_views {
            let counts = view.census.counts();
            sum.replicas += narrow(view.census.members().len() as i64);
            sum.available += narrow(counts.available);
            sum.ready += narrow(counts.ready);
            sum.preserved_failed +=
                narrow(view.count_irregular(|member| is_preserved_failed(&member.machine)));
        }
        sum
    }
}

/// In order of name.
pub fn failed_machines<'a>(
    set_views: impl IntoIterator<Item = &'a SetView<'a>>,
) -> Vec<FailedMachine> {
    let most = FAILURES_SIZE.div_ceil(FAILURE_OVERHEAD);
    let mut failed: Vec<_> = (set_views.into_iter())
        .flat_map(|view| view.census.failing().take(most).map(|machine| (machine, view.set)))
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
