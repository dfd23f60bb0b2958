//! The cloud's notices, read once for all classes that share them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::state::{Notices, Surveys};
use crate::driver::{Answer, Code, Error, Notice, Request};
use crate::machine::Classes;
use crate::{Facts, Finished, Kind, Outcome, Plan, Purpose, Subject, Target, vm_key};

/// What one call is booked as: a cloud has several sources.
const READS: u32 = 3;
/// Each denied request ends up in the account's audit log.
const DENIED_PAUSE: Duration = Duration::from_mins(10);

pub fn plan_notices(
    facts: Facts,
    classes: &Classes,
    surveys: &mut Surveys,
    name: &str,
    finished: Vec<Finished>,
) -> Plan {
    let (mut plan, now) = (Plan::default(), facts.now);
    let period = facts.settings.cloud_check_period / 2;
    surveys.notices.retain(|scope, _| {
        classes.iter().any(|it| it.valid().is_none_or(|it| it.notice_scope.as_ref() == Some(scope)))
    });
    for Finished { step, outcome } in finished {
        let (Purpose::ListNotices { scope }, Outcome::Driver(answer)) = (step.purpose, outcome)
        else {
            continue;
        };
        let Some(known) = surveys.notices.get_mut(&scope) else { continue };
        match answer {
            Ok(Answer::Notices { notices, refusals }) => {
                take_in(facts, known, notices, &mut plan);
                warn_of_rights(facts, known, name, &refusals, &mut plan);
            }
            Err(error) => {
                let is_denied = error.code == Code::PermissionDenied;
                let pause =
                    if is_denied { DENIED_PAUSE } else { error.retry_after.unwrap_or_default() };
                known.next = known.next.max(now + pause);
                warn_of_rights(facts, known, name, &[error], &mut plan);
            }
            Ok(_) => {}
        }
    }
    let Some(class) = classes.get(name).filter(|_| !period.is_zero()) else { return plan };
    let Some((valid, driver)) = class.valid().zip(class.driver()) else { return plan };
    let Some(scope) = &valid.notice_scope else { return plan };
    let mut known = surveys
        .notices
        .remove(scope)
        .unwrap_or(Notices { next: now + period, ..Notices::default() });
    if facts.cache.machines_of_class(name).next().is_none() {
        plan.wake_at(now + period);
    } else if !plan.defer_until(known.next, now) {
        // They are urgent, so they go at once, and the survey makes up for them.
        surveys.book(valid, READS, now);
        known.next = now + period;
        let purpose = Purpose::ListNotices { scope: scope.clone() };
        plan.act(purpose, driver.call(Request::Notices), "the cloud may have announced something");
    }
    surveys.notices.insert(scope.clone(), known);
    plan
}

fn take_in(facts: Facts, known: &mut Notices, mut notices: Vec<Notice>, plan: &mut Plan) {
    // Of several for one VM, the most urgent comes last and stays.
    notices.sort_by_key(|it| std::cmp::Reverse(it.deadline.unwrap_or(Timestamp::MAX)));
    let open: BTreeMap<_, _> =
        notices.into_iter().map(|it| (vm_key(&it.provider_id).into_owned(), it)).collect();
    let news = open.iter().filter(|(key, notice)| known.open.get(*key) != Some(notice));
    let machines = news.flat_map(|(key, _)| facts.cache.machines_of_vm(key));
    plan.nudges.extend(machines.map(|it| Subject::Machine(it.metadata.name.clone())));
    known.open = open;
}

fn warn_of_rights(
    facts: Facts,
    known: &mut Notices,
    class: &str,
    errors: &[Error],
    plan: &mut Plan,
) {
    let denied = errors.iter().filter(|error| error.code == Code::PermissionDenied);
    let denied: Vec<_> = denied.map(|error| &*error.message).collect();
    if let Some(class) = facts.cache.classes.get(class).filter(|_| denied.len() > known.told) {
        known.told = denied.len();
        let message =
            format!("Its credentials may not read the cloud's notices: {}", denied.join("; "));
        plan.warn(Target::of(Kind::Class, &class.metadata), "NoticesDenied", message);
    }
}
