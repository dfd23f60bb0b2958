//! When a Machine moves on to its next client token, and when it must not.

use std::time::Duration;

use rootstock_driver_aws::Aws;
use rootstock_guest_sdk::{Driver, Launch, Machine, Method, Operation, testing::TestHost};
use serde_json::json;

use crate::script::*;

const MISMATCH: &str = "IdempotentParameterMismatch";
const SHORTAGE: &str = "InsufficientInstanceCapacity";

struct Launcher {
    host: TestHost,
    machine: Machine,
}

impl Launcher {
    /// Its first launch, of the type `scarce` with the user data `data`, has been refused.
    fn refused() -> Self {
        let mut launcher = Self { host: TestHost::new(), machine: Machine::new("m") };
        launcher.host.image().refuse(500, SHORTAGE);
        assert!(!launcher.launches("scarce", "data"));
        launcher
    }

    /// Keeps the step state as the host does.
    fn launches(&mut self, machine_type: &str, user_data: &str) -> bool {
        let class = class(json!({"machineType": machine_type}));
        let launch = Launch::new(user_data).known_absent();
        let outcome = Aws::create(&self.host.context(), &class, &self.machine, &launch);
        if let Some(state) = outcome.as_ref().err().and_then(|error| error.state.clone()) {
            self.machine = Machine::new("m").with_state(Operation::Create, Some(state));
        }
        outcome.is_ok()
    }

    fn mismatch(&self) -> &TestHost {
        self.host.refuse(400, MISMATCH).page(&[], "")
    }

    /// For each launch request, its token's place among those that were used.
    fn tokens(&self) -> Vec<usize> {
        let tokens: Vec<_> = self
            .host
            .forms()
            .into_iter()
            .filter_map(|mut form| form.remove("ClientToken"))
            .collect();
        assert_eq!(tokens[0], self.machine.idempotency_key);
        assert!(tokens.iter().all(|token| token.len() <= 64));
        let mut distinct = tokens.clone();
        distinct.dedup();
        tokens.iter().map(|token| distinct.iter().position(|it| it == token).unwrap()).collect()
    }
}

fn accept(host: &TestHost) {
    host.reply("RunInstances", &instance("i-1", "m", ""));
}

#[test]
fn an_unchanged_class_keeps_its_token_and_each_mended_one_launches_at_once_with_the_next() {
    let mut it = Launcher::refused();
    it.host.refuse(500, SHORTAGE).refuse(503, "RequestLimitExceeded");
    assert!(!it.launches("scarce", "data") && !it.launches("rare", "data"));
    it.mismatch().refuse(500, SHORTAGE);
    assert!(!it.launches("rare", "data"));
    accept(it.mismatch());
    assert!(it.launches("common", "data"));
    assert_eq!(it.tokens(), [0, 0, 0, 0, 1, 1, 2]);
}

#[test]
fn a_refusal_proves_nothing_about_other_user_data_or_after_a_launch_in_doubt() {
    for machine_type in ["scarce", "common"] {
        let mut it = Launcher::refused();
        it.mismatch();
        assert!(!it.launches(machine_type, "other data"));
        assert_eq!(it.tokens(), [0, 0]);
    }
    let mut it = Launcher::refused();
    it.host.expect_lost_reply(Method::Post, "");
    it.mismatch();
    assert!(!it.launches("scarce", "data") && !it.launches("common", "data"));
    assert_eq!(it.tokens(), [0, 0, 0]);
}

/// As after an upgrade from a driver that kept none.
#[test]
fn without_state_a_token_is_given_up_only_after_five_minutes_of_one_request() {
    let mut it = Launcher::refused();
    it.machine = Machine::new("m");
    for (user_data, minutes) in [("a", 4), ("a", 4), ("b", 4), ("b", 2)] {
        it.mismatch();
        assert!(!it.launches("common", user_data));
        it.host.advance(Duration::from_mins(minutes));
    }
    accept(it.mismatch());
    assert!(it.launches("common", "b"));
    assert_eq!(it.tokens(), [0, 0, 0, 0, 0, 0, 1]);
}

#[test]
fn a_token_whose_instance_has_ended_is_never_given_up() {
    let mut it = Launcher::refused();
    for _ in 0..2 {
        it.host.refuse(400, "IdempotentInstanceTerminated").page(&[], "");
        assert!(!it.launches("common", "data"));
        it.host.advance(Duration::from_hours(1));
    }
    assert_eq!(it.tokens(), [0, 0, 0]);
}
