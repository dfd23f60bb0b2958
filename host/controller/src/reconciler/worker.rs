//! Performs one job and logs it, or in a dry run only reports it.

use std::collections::HashSet;
use std::fmt;
use std::hash::BuildHasher;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use rootstock_lifecycle::driver::{self, Code, Request};
use rootstock_lifecycle::{Action, ApiError, Job, Outcome, Part};
use tracing::{Instrument, debug, info, warn};

use crate::clusters::Clusters;
use crate::host::Host;

const REMEMBERED_REPORTS: usize = 100_000;

pub(super) struct Worker {
    pub host: Arc<Host>,
    /// The host's, behind the fence.
    pub clusters: Clusters,
    /// Hashes of what a dry run has said.
    pub reported: Mutex<HashSet<u64>>,
}

impl Worker {
    pub async fn perform(&self, job: &Job) -> Outcome {
        let span = tracing::info_span!("job", subject = %job.subject);
        let work = async {
            if self.host.options.dry_run && !job.action.only_reads() {
                self.report(job);
                return Outcome::Withheld;
            }
            // The engine waits for every job, so even a fault of the host must end in an outcome.
            let outcome = AssertUnwindSafe(self.dispatch(&job.action)).catch_unwind().await;
            let outcome = outcome.unwrap_or_else(|_| unknown(&job.action, "the host has a fault"));
            log(&job.action, &job.reason, &outcome);
            outcome
        };
        work.instrument(span).await
    }

    fn report(&self, job: &Job) {
        let action = Summary(&job.action).to_string();
        let mut reported = self.reported.lock();
        if reported.len() >= REMEMBERED_REPORTS {
            reported.clear();
        }
        // Each plan gives a new object another random name.
        let identity = if matches!(*job.action, Action::Create { .. }) { "" } else { &action };
        let hash = reported.hasher().hash_one((&job.subject, identity, &job.reason));
        if reported.insert(hash) {
            self.host.metrics.withheld.inc();
            info!("would {action}: {}", job.reason);
        }
    }

    async fn dispatch(&self, action: &Action) -> Outcome {
        match (action, &self.host.drivers) {
            (Action::Driver(call), Some(running)) => {
                // Boxed, so that API requests do not each carry a future of this size.
                Outcome::Driver(Box::pin(running.drivers.call((**call).clone())).await)
            }
            (Action::Driver(_), None) => unknown(action, "the fleet half has no drivers"),
            _ => self.clusters.perform(action).await,
        }
    }
}

fn unknown(action: &Action, message: &str) -> Outcome {
    match action {
        Action::Driver(_) => Outcome::Driver(Err(driver::Error::new(Code::Internal, message))),
        _ => Outcome::Failed(ApiError::new(0, message)),
    }
}

fn log(action: &Action, reason: &str, outcome: &Outcome) {
    let summary = Summary(action);
    match outcome {
        Outcome::Failed(error) if is_routine(action, error) => debug!("cannot {summary}: {error}"),
        Outcome::Failed(error) => warn!("cannot {summary}: {error}"),
        Outcome::Driver(Err(error)) if is_expected(action, error) => {
            debug!("cannot {summary}: {}: {}", error.code, error.message);
        }
        Outcome::Driver(Err(error)) => warn!("cannot {summary}: {}: {}", error.code, error.message),
        _ if action.only_reads() => tracing::trace!("{summary}: {reason}"),
        _ if matches!(action, Action::Patch { .. }) || only_follows(action) => {
            debug!("{summary}: {reason}")
        }
        _ => info!("{summary}: {reason}"),
    }
}

/// A missing right to read notices gets one Warning, from the engine.
fn is_expected(action: &Action, error: &driver::Error) -> bool {
    let reads_notices = matches!(action, Action::Driver(call) if call.request == Request::Notices);
    error.throttled
        || error.code == Code::Unimplemented
        || (reads_notices && error.code == Code::PermissionDenied)
}

fn only_follows(action: &Action) -> bool {
    matches!(action, Action::Driver(call)
        if matches!(&call.request, Request::Create { machine, .. } if machine.provider_id.is_some()))
}

fn is_routine(action: &Action, error: &ApiError) -> bool {
    match action {
        Action::Create { .. } => error.is_conflict(),
        Action::Evict(_) if error.status == 429 => true,
        // Gardener grants no right to, and a status then just says less.
        Action::ListSigningRequests => error.status == 403,
        _ => error.is_conflict() || error.is_not_found(),
    }
}

/// Never shows a body, which may hold a secret.
struct Summary<'a>(&'a Action);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Action::Create { target, .. } => write!(out, "create {target}"),
            Action::Patch { target, part: Part::Main, .. } => write!(out, "update {target}"),
            Action::Patch { target, .. } => write!(out, "update the status of {target}"),
            Action::Delete { target, .. } => write!(out, "delete {target}"),
            Action::Evict(pod) => write!(out, "evict Pod {}/{}", pod.namespace, pod.name),
            Action::Read(target) => write!(out, "read {target}"),
            Action::ListPods { node } => write!(out, "list the pods of Node {node}"),
            Action::ListMachines => out.write_str("list Machines"),
            Action::ListSigningRequests => out.write_str("list CertificateSigningRequests"),
            Action::Probe(cluster) => write!(out, "reach the {cluster:?} cluster"),
            Action::Driver(call) => match &call.request {
                Request::Validate => write!(out, "validate MachineClass {}", call.class.name),
                Request::Create { machine, .. } if only_follows(self.0) => {
                    write!(out, "follow the VM of {}", machine.name)
                }
                Request::Create { machine, .. } => write!(out, "create the VM of {}", machine.name),
                Request::Initialize(machine) => {
                    write!(out, "initialize the VM of {}", machine.name)
                }
                Request::Status(machine) => write!(out, "look up the VM of {}", machine.name),
                Request::Survey(machines) => write!(
                    out,
                    "look up {} VMs of MachineClass {}",
                    machines.len(),
                    call.class.name
                ),
                Request::Notices => {
                    write!(out, "read the notices for MachineClass {}", call.class.name)
                }
                Request::SetTags(machine, _) => write!(out, "tag the VM of {}", machine.name),
                Request::Delete(machine) => write!(out, "delete the VM of {}", machine.name),
                Request::List => write!(out, "list the VMs of MachineClass {}", call.class.name),
                Request::VolumeIds(_) => out.write_str("look up volume IDs"),
            },
        }
    }
}
