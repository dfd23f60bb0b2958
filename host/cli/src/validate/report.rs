//! Errors and warnings, by file, object and field path.

use std::collections::{BTreeSet, HashSet};
use std::fmt::{self, Display};
use std::io::{self, Write};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub file: String,
    /// Empty for the file as a whole.
    pub object: String,
}

impl Origin {
    pub fn file(file: String) -> Self {
        Self { file, object: String::new() }
    }
}

impl Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&line(&[&self.file, &self.object]))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Finding {
    origin: Origin,
    is_error: bool,
    path: String,
    message: String,
}

#[derive(Default)]
pub struct Report {
    findings: Vec<Finding>,
    /// Many classes may share one faulty Secret.
    seen: HashSet<Finding>,
    skipped: BTreeSet<String>,
}

impl Report {
    pub fn error(&mut self, origin: &Origin, path: &str, message: impl Display) {
        self.add(origin, true, path, message.to_string());
    }

    pub fn warning(&mut self, origin: &Origin, path: &str, message: impl Display) {
        self.add(origin, false, path, message.to_string());
    }

    fn add(&mut self, origin: &Origin, is_error: bool, path: &str, message: String) {
        let finding = Finding { origin: origin.clone(), is_error, path: path.into(), message };
        if self.seen.insert(finding.clone()) {
            self.findings.push(finding);
        }
    }

    pub fn skip(&mut self, what: String) {
        self.skipped.insert(what);
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    /// Fails with the first error.
    pub fn stop_at_error(&self) -> anyhow::Result<()> {
        let Some(it) = self.findings.iter().find(|it| it.is_error) else { return Ok(()) };
        anyhow::bail!(line(&[&it.origin.file, &it.origin.object, &it.path, &it.message]))
    }

    pub fn print(&self, classes: usize, others: usize, out: &mut impl Write) -> io::Result<()> {
        let mut findings: Vec<_> = self.findings.iter().collect();
        findings.sort_by_key(|finding| (&finding.origin.file, &finding.origin.object));
        for Finding { origin, is_error, path, message } in findings {
            let severity = if *is_error { "error" } else { "warning" };
            writeln!(out, "{}", line(&[&origin.file, &origin.object, severity, path, message]))?;
        }
        let errors = self.findings.iter().filter(|finding| finding.is_error).count();
        let mut classes = count(classes, "class", "classes");
        if others > 0 {
            classes += &format!(" and {}", count(others, "other object", "other objects"));
        }
        let warnings = count(self.findings.len() - errors, "warning", "warnings");
        writeln!(out, "{classes} checked: {}, {warnings}", count(errors, "error", "errors"))?;
        self.skipped.iter().try_for_each(|what| writeln!(out, "{}", line(&["Skipped", what])))
    }
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// One line, whatever the files and the driver put into its parts.
fn line(parts: &[&str]) -> String {
    let parts: Vec<&str> = parts.iter().copied().filter(|part| !part.is_empty()).collect();
    let visible = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    parts.join(": ").chars().map(visible).collect()
}
