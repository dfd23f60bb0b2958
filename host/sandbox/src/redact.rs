//! Keeps secrets out of whatever a driver says, also in base64 or as part of a URL.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::NoticeListing;
use crate::types::{
    Class, CreateStep, DeleteStep, Description, Error, InitializeStep, ListedMachine,
    MachineStatus, Progress, Validation, Vm,
};

const MARK: &str = "[redacted]";
const MAX_LINE_BYTES: usize = 2048;
const MAX_PROBLEMS: usize = 100;
const MAX_NOTICES: usize = 20_000;
/// Shorter values, such as `true`, would blot out ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// A value of several lines is also recognised line by line, as it may be quoted or cut.
const MIN_SECRET_LINE_BYTES: usize = 16;
/// Far more than the controller accepts; bounds the work on a huge state.
const MAX_STATE_BYTES: usize = 64 << 10;

pub(crate) struct Redactor {
    pub secret: Vec<(String, Vec<u8>)>,
    hidden: Vec<Vec<u8>>,
    /// Most calls say nothing, and never need these.
    pieces: OnceCell<Vec<Piece>>,
    /// WASI's error codes carry no text, so a driver cannot say why its request failed.
    pub network_failure: Option<String>,
    /// Why the host could not authenticate a request, which is then the cause of the driver's errors.
    pub refusal: Option<Error>,
}

/// A value, or a line of one.
struct Piece {
    text: String,
    /// None is shorter than the text, so what drivers say is mostly too short to need them.
    forms: OnceCell<BTreeSet<String>>,
}

impl Redactor {
    pub fn new(class: &Class, hidden: &[&[u8]]) -> Self {
        Self {
            secret: class.secret.clone(),
            hidden: hidden.iter().map(|value| value.to_vec()).collect(),
            pieces: OnceCell::new(),
            network_failure: None,
            refusal: None,
        }
    }

    pub fn hide(&mut self, value: &[u8]) {
        if !self.hidden.iter().any(|hidden| hidden == value) {
            self.hidden.push(value.to_vec());
            self.pieces.take();
        }
    }

    /// Of any secret in any form.
    pub fn longest(&self) -> usize {
        4 * self.values().map(Vec::len).max().unwrap_or_default()
    }

    pub fn line(&self, text: &str) -> String {
        one_line(&self.text(text, MAX_LINE_BYTES))
    }

    pub fn failure(&self, text: &str) -> String {
        match &self.network_failure {
            Some(cause) => format!("{} (host: {})", self.line(text), self.line(cause)),
            None => self.line(text),
        }
    }

    /// The first `limit` bytes of `text`, redacted. A secret that the cut splits is still found.
    pub fn text(&self, text: &str, limit: usize) -> String {
        let end = text.floor_char_boundary(limit);
        let mut shown = String::new();
        let mut at = 0;
        for secret in self.find(text, end) {
            if secret.start > at || shown.is_empty() {
                shown.push_str(&text[at..secret.start]);
                shown.push_str(MARK);
            }
            at = at.max(secret.end);
        }
        shown.push_str(&text[at.min(end)..end]);
        if end.max(at) < text.len() {
            shown.push_str("...");
        }
        shown
    }

    /// The secrets that begin before `end`, in order.
    fn find(&self, text: &str, end: usize) -> Vec<Range<usize>> {
        if end == 0 {
            return Vec::new();
        }
        let mut found = Vec::new();
        let pieces = self.pieces.get_or_init(|| self.values().flat_map(|it| pieces(it)).collect());
        let fitting = pieces.iter().filter(|piece| piece.text.len() <= text.len());
        let needles = fitting.flat_map(|it| it.forms.get_or_init(|| forms(&it.text).collect()));
        for needle in needles.filter(|needle| needle.len() <= text.len()) {
            let within = &text[..text.floor_char_boundary(end + needle.len() - 1)];
            for (start, _) in within.match_indices(needle.as_str()) {
                // Matches that begin inside this one are skipped, so it reaches to the last of them.
                let near = &within[start..within.floor_char_boundary(start + 2 * needle.len() - 1)];
                let last = near.rfind(needle.as_str()).unwrap_or_default();
                found.push(start..start + last + needle.len());
            }
        }
        found.sort_by_key(|secret| secret.start);
        found
    }

    /// Step state is stored in a Machine's status, but must come back as it was: it may well hold
    /// a URL with an account's ID from the Secret.
    fn conceal(&self, state: &mut Option<String>) {
        let Some(state) = state else { return };
        state.truncate(state.floor_char_boundary(MAX_STATE_BYTES));
        let mut values: Vec<_> = placeholders(&self.secret).collect();
        values.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        for (placeholder, value) in values {
            if (value.len()..=MAX_STATE_BYTES).contains(&state.len()) {
                *state = state.replace(value, &placeholder);
            }
        }
        *state = self.text(state, MAX_STATE_BYTES);
    }

    fn values(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.secret.iter().map(|(_, value)| value).chain(&self.hidden)
    }
}

fn pieces(value: &[u8]) -> Vec<Piece> {
    // User data is long, and the lossy reading is many times slower.
    let value = str::from_utf8(value).map_or_else(|_| String::from_utf8_lossy(value), Into::into);
    let value = value.trim();
    let lines = value.lines().map(str::trim);
    let lines = lines.filter(|line| (MIN_SECRET_LINE_BYTES..value.len()).contains(&line.len()));
    let whole = Some(value).filter(|value| value.len() >= MIN_SECRET_BYTES);
    let piece = |text: &str| Piece { text: text.to_owned(), forms: OnceCell::new() };
    whole.into_iter().chain(lines).map(piece).collect()
}

/// Clouds echo what they were sent: `text` in a URL, or at any offset of user data in base64.
fn forms(text: &str) -> impl Iterator<Item = String> {
    let in_base64 = (0..3).map(move |offset| {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], text.as_bytes()].concat());
        // The characters at both ends also depend on what stands beside it.
        encoded[(offset * 8).div_ceil(6)..(offset + text.len()) * 8 / 6].to_owned()
    });
    in_base64.chain([text.to_owned()]).flat_map(|form| {
        let in_form: String = form_urlencoded::byte_serialize(form.as_bytes()).collect();
        [in_form.replace('+', "%20"), in_form, form]
    })
}

/// Named by a hash of the key, since a key's name could itself be some value.
fn placeholders(secret: &[(String, Vec<u8>)]) -> impl Iterator<Item = (String, &str)> {
    secret.iter().filter_map(|(key, value)| {
        let value = str::from_utf8(value).ok()?.trim();
        let digest = crate::digest(key.as_bytes());
        let placeholder = format!("${{{}}}", &digest[digest.len() - 8..]);
        (value.len() >= MIN_SECRET_BYTES).then_some((placeholder, value))
    })
}

/// Undoes [`Redactor::conceal`]. State that would grow beyond reason is lost, as any state may be.
pub(crate) fn reveal(state: &str, class: &Class) -> String {
    let mut state = state.to_owned();
    for (placeholder, value) in placeholders(&class.secret) {
        if state.matches(&placeholder).count() * value.len() > MAX_STATE_BYTES {
            return String::new();
        }
        state = state.replace(&placeholder, value);
    }
    state
}

/// The start of `text`, without these secrets in any form that a driver's messages are searched for.
pub fn without_secrets(text: &str, secrets: &[&[u8]], limit: usize) -> String {
    Redactor::new(&Class::default(), secrets).text(text, limit)
}

/// Safe to show in a log or a terminal.
pub(crate) fn one_line(text: &str) -> String {
    let end = text.floor_char_boundary(2 * MAX_LINE_BYTES);
    text[..end].replace(char::is_control, " ")
}

/// An answer that may hold text for people, or step state.
pub(crate) trait Redact {
    fn redact(&mut self, _redactor: &Redactor) {}
}

impl Redact for Description {}
impl Redact for Progress {}
impl Redact for Vec<ListedMachine> {}
impl Redact for Vec<Option<String>> {}

impl Redact for Error {
    fn redact(&mut self, redactor: &Redactor) {
        if let Some(cause) = &redactor.refusal {
            (self.code, self.throttled, self.retry_after) =
                (cause.code, cause.throttled, cause.retry_after);
            self.message.clone_from(&cause.message);
        }
        self.message = redactor.failure(&self.message);
        redactor.conceal(&mut self.state);
    }
}

impl Redact for Vm {
    fn redact(&mut self, redactor: &Redactor) {
        self.reason = self.reason.as_deref().map(|reason| redactor.line(reason));
        self.extensions.truncate(MAX_PROBLEMS);
        self.extensions.iter_mut().for_each(|(_, value)| *value = redactor.line(value));
    }
}

impl Redact for NoticeListing {
    fn redact(&mut self, redactor: &Redactor) {
        self.notices.truncate(MAX_NOTICES);
        self.notices.iter_mut().for_each(|notice| notice.reason = redactor.line(&notice.reason));
        self.refusals.truncate(MAX_PROBLEMS);
        self.refusals.iter_mut().for_each(|error| error.redact(redactor));
    }
}

impl Redact for Validation {
    fn redact(&mut self, redactor: &Redactor) {
        for problems in [&mut self.errors, &mut self.warnings] {
            problems.truncate(MAX_PROBLEMS);
            for problem in problems {
                problem.path = redactor.line(&problem.path);
                problem.message = redactor.line(&problem.message);
            }
        }
    }
}

impl Redact for CreateStep {
    fn redact(&mut self, redactor: &Redactor) {
        if let Some(vm) = &mut self.vm {
            vm.redact(redactor);
        }
        redactor.conceal(&mut self.state);
    }
}

impl Redact for InitializeStep {
    fn redact(&mut self, redactor: &Redactor) {
        redactor.conceal(&mut self.state);
    }
}

impl Redact for DeleteStep {
    fn redact(&mut self, redactor: &Redactor) {
        redactor.conceal(&mut self.state);
    }
}

impl Redact for Vec<MachineStatus> {
    fn redact(&mut self, redactor: &Redactor) {
        for status in self {
            match status {
                MachineStatus::Absent => {}
                MachineStatus::Found(vm) => vm.redact(redactor),
                MachineStatus::Failed(error) => error.redact(redactor),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_found_at_any_offset_of_encoded_user_data() {
        let secret = b"0123456789abc~?>";
        let redactor = Redactor::new(&Class::default(), &[secret]);
        for before in ["", "a", "ab"] {
            let sent = STANDARD_NO_PAD
                .encode([b"token: ", before.as_bytes(), secret, b" and more"].concat());
            for echo in [form_urlencoded::byte_serialize(sent.as_bytes()).collect(), sent] {
                let shown = redactor.line(&echo);
                assert!(
                    shown.contains(MARK) && shown.len() - MARK.len() <= echo.len() - 20,
                    "{shown}"
                );
            }
        }
    }
}
