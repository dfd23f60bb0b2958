//! `rootstock run` as an operator meets it: leases, clusters, outages, limits, metrics and logs.

mod clusters;
mod dry_run;
mod embedded;
mod endings;
mod gardener;
mod leadership;
mod leases;
mod outages;
mod reporting;
mod requests;
mod watches;
