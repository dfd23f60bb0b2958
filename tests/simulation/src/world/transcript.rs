//! All that the host did, in full, so that two builds can be compared.

use std::fmt::Write;

use rootstock_lifecycle::{Action, driver};
use sha2::{Digest, Sha256};

use crate::time::clock;
use crate::{Request, World};

impl World {
    /// One line for each request, Event and measurement, in the order of their times.
    pub fn transcript(&self) -> String {
        self.lines(|request| format!("{} # {}", in_full(request), request.reason))
    }

    /// Of the transcript without the requests' reasons, and of those reasons. They are apart because
    /// a reason only reaches the log.
    pub fn digests(&self) -> [String; 2] {
        let reasons: Vec<&str> = self.journal.requests.iter().map(|it| &*it.reason).collect();
        [digest(&self.lines(in_full)), digest(&reasons.join("\n"))]
    }

    fn lines(&self, show: impl Fn(&Request) -> String) -> String {
        let requests = self.journal.requests.iter().map(|request| (request.sent, show(request)));
        let reports = self.journal.reports.iter().map(|(at, report)| (*at, format!("{report:?}")));
        let mut entries: Vec<_> = requests.chain(reports).collect();
        entries.sort_by_key(|(at, _)| *at);
        entries.iter().fold(String::new(), |mut text, (at, entry)| {
            writeln!(text, "{} {entry}", clock(*at)).expect("a String takes any text");
            text
        })
    }
}

fn in_full(request: &Request) -> String {
    let Request { at, subject, action, .. } = request;
    let content = match action {
        Action::Create { target, body } => format!("Create {target:?} {}", body.0),
        Action::Patch { target, part, patch } => format!("Patch {target:?} {part:?} {patch}"),
        Action::Driver(call) => format!("{call:?} {:?}", secrets_of(call)),
        _ => format!("{action:?}"),
    };
    let outcome = if request.succeeded() { "succeeds" } else { "fails" };
    format!("{subject}: {content} {outcome} at {}", clock(*at))
}

/// What the call's debug output hides.
fn secrets_of(call: &driver::Call) -> Vec<String> {
    let mut secrets: Vec<_> = call.class.secret.values().collect();
    if let driver::Request::Create { user_data, bootstrap_secret, .. } = &call.request {
        secrets.extend([user_data, bootstrap_secret]);
    }
    secrets.iter().map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).collect()
}

fn digest(text: &str) -> String {
    Sha256::digest(text)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
