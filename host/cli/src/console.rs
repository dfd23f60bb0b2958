//! Output, and signals for commands that must clean up whatever happens to their terminal.

use std::io::{self, Write};

use tokio::signal::unix::{SignalKind, signal};

/// What a shell reports for a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Ends at Ctrl-C or SIGTERM, which from now on no longer end the process.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut one, mut other) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move { tokio::select!(_ = one.recv() => {} _ = other.recv() => {}) })
}

/// Prints a line. Unlike `println!`, it does not panic once the reader has gone.
pub fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// For text that a driver or a cloud had a hand in.
pub fn say_in_one_line(text: impl AsRef<str>) {
    say(&text.as_ref().replace(char::is_control, " "));
}

/// To standard error, so that it stays out of what a script reads.
pub fn warn(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "warning: {}", text.as_ref().replace(char::is_control, " "));
}

pub fn print_table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) {
    let rows: Vec<[String; N]> = [head.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    let widths: [usize; N] = std::array::from_fn(width);
    for row in &rows {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        say_in_one_line(cells.collect::<Vec<_>>().join("   ").trim_end());
    }
}
