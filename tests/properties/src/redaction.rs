//! Secrets in what a driver says, and in its step state.

#[path = "../../../host/sandbox/src/redact.rs"]
#[allow(dead_code, reason = "the sandbox uses the rest")]
mod redact;

use redact::{Redact, Redactor, reveal};

use crate::dice::*;
use crate::types::{Class, Error};

/// Only secrets hold these, so one in the output is a leak. So few make secrets overlap.
const SECRET_LETTERS: [char; 3] = ['Q', 'X', 'Ж'];

fn secrets(random: &mut Rng) -> Vec<String> {
    let secret = |random: &mut Rng| {
        (0..random.usize(6..10)).map(|_| pick(random, &SECRET_LETTERS)).collect()
    };
    (0..random.usize(1..4)).map(|_| secret(random)).collect()
}

fn class(secrets: &[String]) -> Class {
    let entries =
        secrets.iter().enumerate().map(|(n, value)| (format!("key{n}"), value.clone().into()));
    Class {
        name: "c".into(),
        provider_spec: "{}".into(),
        secret: entries.collect(),
        extensions: Vec::new(),
    }
}

fn sprinkled(random: &mut Rng, secrets: &[String]) -> String {
    let part = |random: &mut Rng| if random.bool() { pick(random, secrets) } else { text(random) };
    (0..random.usize(..8)).map(|_| part(random)).collect()
}

#[test]
fn no_letter_of_a_secret_is_shown_wherever_the_text_is_cut() {
    cases(5000, |random| {
        let secrets = secrets(random);
        let said = sprinkled(random, &secrets);
        let limit = random.usize(..=said.len() + 1);
        let shown = Redactor::new(&class(&secrets), &[]).text(&said, limit);
        assert!(!shown.contains(SECRET_LETTERS), "{secrets:?} in {said:?} to {limit}: {shown:?}");
    });
}

#[test]
fn a_secret_that_overlaps_itself_is_hidden_whole() {
    let redactor = Redactor::new(&class(&["QXQXQX".into()]), &[]);
    assert_eq!(redactor.line("a QXQXQXQXQX b"), "a [redacted] b");
}

#[test]
fn text_without_secrets_is_kept_and_a_line_has_no_control_characters() {
    cases(2000, |random| {
        let (redactor, said) = (Redactor::new(&class(&secrets(random)), &[]), text(random));
        assert_eq!(redactor.text(&said, said.len()), said);
        assert!(!redactor.line(&said.repeat(random.usize(..200))).contains(char::is_control));
    });
}

#[test]
fn step_state_is_stored_without_secrets_and_comes_back_as_it_was() {
    cases(3000, |random| {
        let secrets = secrets(random);
        let (class, state) = (class(&secrets), sprinkled(random, &secrets));
        let mut error = Error {
            code: 2,
            message: String::new(),
            throttled: false,
            nothing_done: false,
            retry_after: None,
            state: Some(state.clone()),
            provider_ids: Vec::new(),
            extensions: Vec::new(),
        };
        error.redact(&Redactor::new(&class, &[]));
        let stored = error.state.unwrap();
        assert!(!secrets.iter().any(|secret| stored.contains(secret)), "{secrets:?} {stored:?}");
        assert_eq!(reveal(&stored, &class), state);
    });
}
