//! What a set learns from its last requests.

use crate::fleet::memory::{Refusal, SetMemory};
use crate::gate::Cut;
use crate::{ApiError, BURST, Cache, Finished, Outcome, Plan, Purpose, Report};

pub const FAILED_CREATE: &str = "FailedCreate";
pub const FAILED_DELETE: &str = "FailedDelete";

pub fn learn(known: &mut SetMemory, cache: &Cache, finished: &[Finished], plan: &mut Plan) {
    known.parent.learn(finished, plan);
    let set = known.parent.target.clone();
    let (mut created, mut deleted, mut refusal) = (0, 0, None);
    for Finished { step, outcome } in finished {
        let Some(name) = step.action.target().map(|target| &target.name) else { continue };
        match (&step.purpose, outcome) {
            (Purpose::CreateMachine, Outcome::Failed(error)) if !error.is_conflict() => {
                plan.warn(set.clone(), FAILED_CREATE, format!("Error creating: {error}"));
                refusal = Some(refused(FAILED_CREATE, error));
            }
            (Purpose::CreateMachine, Outcome::Object(_)) => {
                plan.note(set.clone(), "SuccessfulCreate", format!("Created Machine: {name}"));
                known.creating.remove(name);
                created += 1;
            }
            (Purpose::CreateMachine, Outcome::Withheld) | (Purpose::Reread, Outcome::Object(_)) => {
                known.creating.remove(name);
            }
            (Purpose::Cut(_), Outcome::Failed(error)) if error.is_refusal() => {
                refusal = Some(refused(FAILED_DELETE, error));
            }
            (Purpose::Cut(why), Outcome::Done | Outcome::Object(_)) => {
                let message = format!("Deleted machine: {name}, as {}", why.reason());
                plan.note(set.clone(), "SuccessfulDelete", message);
                if *why == Cut::IllHealth {
                    plan.reports.push(Report::StaleMachineDeleted);
                }
                deleted += 1;
            }
            _ => {}
        }
    }
    known.creating.retain(|name| cache.machines.get(name).is_none());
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
