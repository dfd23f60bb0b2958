//! Words, times and colours for a person.

use std::io::IsTerminal;

use jiff::Timestamp;
use rootstock_lifecycle::outlook::Waiting;

#[derive(Clone, Copy)]
pub enum Ink {
    Bold = 1,
    Faint = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Ink {
    pub fn for_wait(wait: Option<&Waiting>) -> Self {
        wait.map_or(Self::Green, |wait| if wait.trouble { Self::Red } else { Self::Yellow })
    }
}

#[derive(Clone, Copy)]
pub struct Pen {
    colours: bool,
    now: Timestamp,
}

impl Pen {
    pub fn for_stdout() -> Self {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { colours: is_screen() && !is_refused, now: Timestamp::now() }
    }

    pub fn paint(self, ink: Ink, text: &str) -> String {
        let text = printable(text);
        if self.colours { format!("\x1b[{}m{text}\x1b[0m", ink as u8) } else { text }
    }

    /// The cause, and how far off its deadline is.
    pub fn wait(self, waiting: &Waiting) -> String {
        let wait = &waiting.wait;
        let left =
            wait.until.map(|until| format!(" ({})", self.relative(until))).unwrap_or_default();
        self.paint(Ink::for_wait(Some(waiting)), &format!("{}{left}", wait.cause))
    }

    pub fn relative(self, time: Timestamp) -> String {
        if time > self.now {
            format!("in {}", self.distance(time))
        } else {
            format!("{} ago", self.distance(time))
        }
    }

    /// From now, as short as kubectl's ages.
    pub fn distance(self, time: Timestamp) -> String {
        match time.as_second().abs_diff(self.now.as_second()) {
            seconds @ ..120 => format!("{seconds}s"),
            seconds @ ..7200 => format!("{}m", seconds / 60),
            seconds @ ..172_800 => format!("{}h", seconds / 3600),
            seconds => format!("{}d", seconds / 86_400),
        }
    }
}

/// Whether standard output understands escape codes.
pub fn is_screen() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Descriptions quote clouds and users, whose text must not steer the terminal or start a line.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
