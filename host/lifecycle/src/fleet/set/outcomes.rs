//! What a set learns from its last requests.

use crate::action::{Action, ApiError, Finished, Outcome};
use crate::cache::Cache;
use crate::fleet::BURST;
use crate::fleet::memory::{Cause, Refusal, SetMemory};
use crate::plan::{Plan, Report};

pub const FAILED_CREATE: &str = "FailedCreate";
pub const FAILED_DELETE: &str = "FailedDelete";

pub fn learn(known: &mut SetMemory, cache: &Cache, finished: &[Finished], plan: &mut Plan) {
    known.parent.learn(finished, plan);
    let set = known.parent.target.clone();
    let (mut created, mut deleted, mut refusal) = (0, 0, None);
    for Finished { action, outcome } in finished {
        match (action, outcome) {
            (Action::Create { .. }, Outcome::Failed(error)) if !error.is_conflict() => {
                plan.warn(set.clone(), FAILED_CREATE, format!("Error creating: {error}"));
                refusal = Some(refused(FAILED_CREATE, error));
            }
            (Action::Create { target, .. }, Outcome::Object(_)) => {
                plan.note(
                    set.clone(),
                    "SuccessfulCreate",
                    format!("Created Machine: {}", target.name),
                );
                known.unborn.remove(&target.name);
                created += 1;
            }
            (Action::Create { target, .. }, Outcome::Withheld)
            | (Action::Read(target), Outcome::Object(_)) => {
                known.unborn.remove(&target.name);
            }
            (Action::Delete { .. }, Outcome::Failed(error))
                if !error.is_conflict() && !error.is_not_found() =>
            {
                refusal = Some(refused(FAILED_DELETE, error));
            }
            (Action::Delete { target, .. }, Outcome::Done | Outcome::Object(_)) => {
                plan.note(
                    set.clone(),
                    "SuccessfulDelete",
                    format!("Deleted machine: {}", target.name),
                );
                if known.condemned.get(target) == Some(&Cause::IllHealth) {
                    plan.reports.push(Report::StaleMachineDeleted);
                }
                deleted += 1;
            }
            _ => {}
        }
    }
    known.unborn.retain(|name| cache.machines.get(name).is_none());
    known.batch = match &refusal {
        Some(refusal) if refusal.reason == FAILED_CREATE => 1,
        _ => known.batch.max(2 * created).min(BURST),
    };
    let mended =
        |old: &Refusal| if old.reason == FAILED_CREATE { created > 0 } else { deleted > 0 };
    known.refusal = refusal.or(known.refusal.take().filter(|old| !mended(old)));
}

fn refused(reason: &str, error: &ApiError) -> Refusal {
    Refusal { reason: reason.to_owned(), message: error.message.clone() }
}
