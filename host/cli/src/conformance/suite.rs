//! The order of the rules, which share three VMs, and the report.

use anyhow::Result;

use super::rules::*;
use super::session::Session;
use crate::console::say_in_one_line;

/// Whether every rule passed.
pub async fn run(session: &Session) -> bool {
    let mut report = Report { session, passed: 0, failed: 0, skipped: 0 };
    let (first, second) = (&mut session.machine("1"), &mut session.machine("2"));
    let r = &mut report;

    r.rule("validation-refuses-nonsense", true, validation_refuses_nonsense(session)).await;
    r.rule("foreign-volumes-have-no-id", true, foreign_volumes_have_no_id(session)).await;
    r.rule("unknown-machine-is-absent", true, unknown_machine_is_absent(session)).await;

    let made = r.rule("create-gives-a-vm", true, create_gives_a_vm(session, first)).await;
    r.rule("initialize-is-repeatable", made, initialize_is_repeatable(session, first)).await;
    r.rule("status-and-list-agree", made, status_and_list_agree(session, first)).await;
    r.rule("repeated-create-makes-one-vm", made, repeated_create_makes_one_vm(session, first))
        .await;
    r.rule("errors-carry-the-right-codes", made, errors_carry_the_right_codes(session, first))
        .await;
    r.rule("doubt-is-an-error", made, doubt_is_an_error(session, first)).await;

    let gone = r.rule("delete-removes-the-vm", made, deletes(session, first, first)).await;
    r.rule("delete-is-repeatable", gone, delete_is_repeatable(session, first)).await;
    let follows = create_with_an_id_never_launches(session, first);
    r.rule("create-with-an-id-never-launches", gone, follows).await;

    let spares = delete_by_id_spares_a_namesake(session, first, second);
    let spared = r.rule("delete-by-id-spares-a-namesake", gone, spares).await;
    r.rule("delete-works-without-an-id", spared, delete_works_without_an_id(session, second)).await;
    r.rule("lost-state-is-survived", gone, lost_state_is_survived(session)).await;

    let Report { passed, failed, skipped, .. } = report;
    say_in_one_line(format!("{passed} passed, {failed} failed, {skipped} skipped."));
    failed + skipped == 0
}

struct Report<'a> {
    session: &'a Session,
    passed: usize,
    failed: usize,
    skipped: usize,
}

impl Report<'_> {
    /// `possible` is false if a rule that this one builds on did not pass.
    async fn rule(
        &mut self,
        name: &str,
        possible: bool,
        check: impl Future<Output = Result<()>>,
    ) -> bool {
        let stop = &self.session.stop;
        let outcome =
            if possible && !stop.is_cancelled() { Some(Box::pin(check).await) } else { None };
        let (count, line) = match &outcome {
            Some(Ok(())) => (&mut self.passed, format!("pass  {name}")),
            Some(Err(why)) if !stop.is_cancelled() => {
                (&mut self.failed, format!("FAIL  {name}: {why:#}"))
            }
            _ => (&mut self.skipped, format!("skip  {name}")),
        };
        *count += 1;
        say_in_one_line(line);
        matches!(outcome, Some(Ok(())))
    }
}
