//! Logs on standard error, one line for each entry whatever its text holds.

use std::io::{self, Write};

use tracing_subscriber::EnvFilter;

use crate::console::Format;

/// `RUST_LOG` overrides `verbosity`, which is upstream's `--v`.
pub fn to_stderr(format: Format, verbosity: u32) {
    let level = match verbosity {
        ..3 => "info",
        3..5 => "debug",
        5.. => "trace",
    };
    // The client's own reports repeat the host's, without their subject.
    let directives = format!("warn,kube_client=off,rootstock={level}");
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(directives));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(false)
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(|| OneLine);
    // This fails only if logs already go somewhere.
    let _ = match format {
        Format::Text => logs.try_init(),
        Format::Json => logs.json().flatten_event(true).with_span_list(false).try_init(),
    };
}

/// For commands that run a driver by hand.
pub fn show_driver_log() {
    let logs = tracing_subscriber::fmt().with_env_filter("rootstock::driver=debug").without_time();
    let _ = logs
        .with_ansi(false)
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(|| OneLine)
        .try_init();
}

/// Each write is one whole entry. The escapes are JSON's, so they suit both formats.
struct OneLine;

impl Write for OneLine {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let mut line = String::with_capacity(entry.len());
        for character in String::from_utf8_lossy(entry.strip_suffix(b"\n").unwrap_or(entry)).chars()
        {
            match character {
                '\n' => line.push_str("\\n"),
                '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' => {
                    line.push_str(&format!("\\u{:04x}", u32::from(character)));
                }
                _ => line.push(character),
            }
        }
        line.push('\n');
        io::stderr().write_all(line.as_bytes()).map(|()| entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
