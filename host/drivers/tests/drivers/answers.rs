//! What becomes of answers that break the interface's rules.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_drivers::interface::{Failure, answer};
use rootstock_lifecycle::driver::{Answer, Error, Progress};
use rootstock_sandbox::{Fault, FaultKind, types};

type Outcome = Result<Answer, Failure>;

fn machine(id: Option<&str>) -> types::Machine {
    types::Machine { provider_id: id.map(String::from), ..Default::default() }
}

fn vm(id: &str) -> types::Vm {
    types::Vm {
        provider_id: id.into(),
        node_name: Some("node".into()),
        addresses: Vec::new(),
        state: types::VmState::Terminal,
        reason: None,
        reason_code: None,
        initialized: true,
        extensions: Vec::new(),
    }
}

fn create(progress: types::Progress, vm: Option<types::Vm>, state_bytes: usize) -> Outcome {
    let state = Some("s".repeat(state_bytes));
    answer::created(&machine(None), types::CreateStep { progress, vm, state, extensions: vec![] })
}

#[track_caller]
fn assert_outcome_unknown<T>(outcome: &Result<T, Failure>) {
    let error = Error::from(outcome.as_ref().err().unwrap().clone());
    assert!(error.code.is_transient() && !error.nothing_done, "{error:?}");
}

#[test]
fn a_create_that_breaks_a_rule_has_an_unknown_outcome() {
    assert_outcome_unknown(&create(types::Progress::Done, None, 0));
    assert_outcome_unknown(&create(types::Progress::Again(1), None, (16 << 10) + 1));
    for id in ["", "x:///zone/", "x:///a\nb", &"x".repeat(2000)] {
        assert_outcome_unknown(&create(types::Progress::Done, Some(vm(id)), 0));
    }
}

#[test]
fn a_new_vms_id_is_kept_whatever_else_is_wrong() {
    let unnameable = types::Vm { node_name: Some("../other".into()), ..vm("x:///1") };
    let created = create(types::Progress::Done, Some(unnameable), 20 << 10);
    let Ok(Answer::Created { vm: Some(vm), state: None, .. }) = created else {
        panic!("{created:?}")
    };
    assert_eq!((vm.provider_id.as_str(), vm.node_name), ("x:///1", None));
}

#[test]
fn delays_are_neither_a_busy_loop_nor_for_ever() {
    for (asked, given) in [(0, 50), (1500, 1500), (u64::MAX, 600_000)] {
        let created = create(types::Progress::Again(asked), None, 0);
        let Ok(Answer::Created { progress, .. }) = created else { panic!("{created:?}") };
        assert_eq!(progress, Progress::Again(Duration::from_millis(given)));
    }
}

#[test]
fn an_answer_about_another_vm_never_counts() {
    let asked = [machine(Some("x:///region/A")), machine(Some("x:///region/b"))];
    let found = |id| types::MachineStatus::Found(vm(id));
    let outcomes =
        answer::statuses(&asked, vec![found("x:///zone/a"), found("x:///zone/a")]).unwrap();
    assert!(outcomes[0].is_ok());
    assert_outcome_unknown(&outcomes[1]);
    assert!(answer::statuses(&asked, vec![types::MachineStatus::Absent]).is_err());

    let progress = types::Deletion::Deleted(vec!["x:///region/b".into()]);
    let step = types::DeleteStep { progress, state: None, extensions: Vec::new() };
    assert_outcome_unknown(&answer::deleted(&asked[0], step));
    assert_outcome_unknown(&answer::volume_ids(2, vec![None]));
}

#[test]
fn an_implausible_creation_time_is_unknown() {
    let now = Timestamp::from_second(1_800_000_000).unwrap();
    for (seconds, kept) in
        [(0, false), (1_799_999_000, true), (1_799_999_000_000, false), (u64::MAX, false)]
    {
        let entry = types::ListedMachine {
            provider_id: "x:///1".into(),
            machine_name: "m".into(),
            state: types::VmState::Running,
            created_at: Some(seconds),
            extensions: Vec::new(),
        };
        let listed = answer::listed(vec![entry], "", now).unwrap();
        assert_eq!(listed[0].created.is_some(), kept, "{seconds}");
    }
}

#[test]
fn any_fault_after_a_request_has_an_unknown_outcome() {
    use FaultKind::*;
    for kind in [Trap, Timeout, OutOfMemory, Flood, Fenced] {
        let fault = |request_sent| Failure::Fault(Fault { kind, message: "".into(), request_sent });
        assert_outcome_unknown(&Outcome::Err(fault(true)));
        assert!(Error::from(fault(false)).nothing_done);
    }
}
