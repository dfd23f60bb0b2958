//! Findings, each with its remedy. As text they are shown as they come.

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::console::{Format, say, say_in_one_line};
use crate::validate::report::count;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Skipped,
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

pub struct Report {
    format: Format,
    check: &'static str,
    findings: Vec<Finding>,
}

impl Report {
    pub fn new(format: Format) -> Self {
        Self { format, check: "", findings: Vec::new() }
    }

    /// Names the check that the next findings belong to.
    pub fn about(&mut self, check: &'static str) -> &mut Self {
        self.check = check;
        self
    }

    pub fn ok(&mut self, message: impl Into<String>) {
        self.add(Level::Ok, message.into(), None);
    }

    pub fn skipped(&mut self, message: impl Into<String>) {
        self.add(Level::Skipped, message.into(), None);
    }

    pub fn warning(&mut self, message: impl Into<String>, remedy: impl Into<String>) {
        self.add(Level::Warning, message.into(), Some(remedy.into()));
    }

    pub fn problem(&mut self, message: impl Into<String>, remedy: impl Into<String>) {
        self.add(Level::Problem, message.into(), Some(remedy.into()));
    }

    /// A check that could not be made does not pass, and does not hold up the others.
    pub fn note_failure<T>(&mut self, checked: Result<T>) -> Option<T> {
        let remedy = "Run it again, as an administrator of the cluster.";
        checked.map_err(|error| self.problem(format!("Cannot check: {error:#}"), remedy)).ok()
    }

    fn add(&mut self, level: Level, message: String, remedy: Option<String>) {
        if self.format == Format::Text {
            let word = match level {
                Level::Ok => "ok",
                Level::Skipped => "skipped",
                Level::Warning => "warning",
                Level::Problem => "PROBLEM",
            };
            say_in_one_line(format!("{word:8} {:11} {message}", self.check));
            remedy.iter().for_each(|remedy| say_in_one_line(format!("{:20} -> {remedy}", "")));
        }
        self.findings.push(Finding { check: self.check, level, message, remedy });
    }

    pub fn finish(self) -> Result<ExitCode> {
        let of = |level| self.findings.iter().filter(|it| it.level == level).count();
        say(&match self.format {
            Format::Json => serde_json::to_string_pretty(&self.findings)?,
            Format::Text => format!(
                "\n{}, {}, {} skipped",
                count(of(Level::Problem), "problem", "problems"),
                count(of(Level::Warning), "warning", "warnings"),
                of(Level::Skipped)
            ),
        });
        Ok(if of(Level::Problem) == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
