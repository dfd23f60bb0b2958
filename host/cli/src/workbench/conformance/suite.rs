//! The order of the rules, which share three VMs, and the report.

use anyhow::Result;

use super::disturbed::*;
use super::other_cluster::other_cluster_is_left_alone;
use super::rules::*;
use super::session::{NotApplicable, Session};
use super::taps::Recording;
use crate::console::say_in_one_line;

const MADE: &str = "create-gives-a-vm";
const LISTED: &str = "status-and-list-agree";
const SECOND: &str = "lost-reply-makes-one-vm";
const GONE: &str = "delete-removes-the-vm";
const SPARED: &str = "delete-by-id-spares-a-namesake";

/// Each with the rule that it builds on.
pub const RULES: [(&str, Option<&str>); 22] = [
    ("validation-refuses-nonsense", None),
    ("foreign-volumes-have-no-id", None),
    ("unknown-machine-is-absent", None),
    ("notices-are-readable", None),
    (MADE, None),
    ("initialize-is-repeatable", Some(MADE)),
    (LISTED, Some(MADE)),
    ("other-cluster-is-left-alone", Some(LISTED)),
    ("repeated-create-makes-one-vm", Some(MADE)),
    ("errors-carry-the-right-codes", Some(MADE)),
    ("doubt-is-an-error", Some(MADE)),
    ("errors-are-not-absence", Some(MADE)),
    ("throttling-is-reported", Some(MADE)),
    ("tags-keep-the-vm-known", Some(LISTED)),
    (SECOND, Some(LISTED)),
    ("listing-is-complete", Some(SECOND)),
    (GONE, Some(MADE)),
    ("delete-is-repeatable", Some(GONE)),
    ("create-with-an-id-never-launches", Some(GONE)),
    (SPARED, Some(GONE)),
    ("delete-works-without-an-id", Some(SPARED)),
    ("lost-state-is-survived", Some(GONE)),
];

pub struct Scope {
    /// Empty means all.
    pub rules: Vec<String>,
    pub page_size: Option<u16>,
    pub other_spec: Option<String>,
}

/// Whether no rule failed or was skipped.
pub async fn run(session: &Session, scope: &Scope) -> bool {
    let mut report = Report { session, scope, passed: Vec::new(), failed: 0, skipped: 0 };
    let (first, second) = (&mut session.machine("1"), &mut session.machine("2"));
    let (r, lookup) = (&mut report, &Recording::default());

    r.rule("validation-refuses-nonsense", validation_refuses_nonsense(session)).await;
    r.rule("foreign-volumes-have-no-id", foreign_volumes_have_no_id(session)).await;
    r.rule("unknown-machine-is-absent", unknown_machine_is_absent(session)).await;
    r.rule("notices-are-readable", notices_are_readable(session)).await;

    r.rule(MADE, create_gives_a_vm(session, first, lookup)).await;
    r.rule("initialize-is-repeatable", initialize_is_repeatable(session, first)).await;
    r.rule(LISTED, status_and_list_agree(session, first)).await;
    let foreign = other_cluster_is_left_alone(session, first, scope.other_spec.as_deref());
    r.rule("other-cluster-is-left-alone", foreign).await;
    let repeated = repeated_create_makes_one_vm(session, first, lookup);
    r.rule("repeated-create-makes-one-vm", repeated).await;
    r.rule("errors-carry-the-right-codes", errors_carry_the_right_codes(session, first)).await;
    r.rule("doubt-is-an-error", doubt_is_an_error(session, first)).await;
    r.rule("errors-are-not-absence", errors_are_not_absence(session, first)).await;
    r.rule("throttling-is-reported", throttling_is_reported(session, first)).await;
    r.rule("tags-keep-the-vm-known", tags_keep_the_vm_known(session, first)).await;

    r.rule(SECOND, lost_reply_makes_one_vm(session, second)).await;
    r.rule("listing-is-complete", listing_is_complete(session, &[first, second], scope.page_size))
        .await;

    r.rule(GONE, deletes(session, first, first)).await;
    r.rule("delete-is-repeatable", delete_is_repeatable(session, first)).await;
    let follows = create_with_an_id_never_launches(session, first);
    r.rule("create-with-an-id-never-launches", follows).await;
    r.rule(SPARED, delete_by_id_spares_a_namesake(session, first, second)).await;
    r.rule("delete-works-without-an-id", delete_works_without_an_id(session, second)).await;
    r.rule("lost-state-is-survived", lost_state_is_survived(session)).await;

    let Report { passed, failed, skipped, .. } = report;
    say_in_one_line(format!("{} passed, {failed} failed, {skipped} skipped.", passed.len()));
    failed + skipped == 0
}

fn basis(rule: &str) -> Option<&'static str> {
    RULES.iter().find(|(name, _)| *name == rule).and_then(|(_, basis)| *basis)
}

struct Report<'a> {
    session: &'a Session,
    scope: &'a Scope,
    passed: Vec<&'static str>,
    failed: usize,
    skipped: usize,
}

impl Report<'_> {
    async fn rule(&mut self, name: &'static str, check: impl Future<Output = Result<()>>) {
        let (asked, stop) = (&self.scope.rules, &self.session.stop);
        let needs_this = |rule: &String| {
            std::iter::successors(Some(&**rule), |it| basis(it)).any(|it| it == name)
        };
        if !asked.is_empty() && !asked.iter().any(needs_this) {
            return;
        }
        let is_possible =
            basis(name).is_none_or(|it| self.passed.contains(&it)) && !stop.is_cancelled();
        let outcome = if is_possible { Some(Box::pin(check).await) } else { None };
        say_in_one_line(match outcome {
            Some(Ok(())) => {
                self.passed.push(name);
                format!("pass  {name}")
            }
            Some(Err(why)) if why.is::<NotApplicable>() && !stop.is_cancelled() => {
                format!("n/a   {name}: {why}")
            }
            Some(Err(why)) if !stop.is_cancelled() => {
                self.failed += 1;
                format!("FAIL  {name}: {why:#}")
            }
            _ => {
                self.skipped += 1;
                format!("skip  {name}")
            }
        });
    }
}
