//! A call's log: bounded and redacted.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use crate::bindings::host::Level;
use crate::redact::{Redactor, one_line};
use crate::{Fault, FaultKind};

const TARGET: &str = "rootstock::driver";
/// Further messages are dropped, so that a talkative driver still finishes its work.
const MAX_MESSAGES: usize = 100;
const MAX_OUTPUT_BYTES: usize = 8 << 10;
/// Past this the call ends.
const FLOOD_BYTES: usize = 4 << 20;
/// Counted for each write, so that empty ones flood too.
const WRITE_COST: usize = 64;
const LAST_WORDS_LINES: usize = 3;

/// Also standard output and error. Those are logged when the call ends, since a secret could
/// otherwise slip through in pieces.
#[derive(Clone)]
pub(crate) struct Log(Arc<Mutex<Written>>);

#[derive(Default)]
struct Written {
    messages: usize,
    output: Vec<u8>,
    capacity: usize,
    cost: usize,
}

impl Log {
    pub fn new(longest_secret: usize) -> Self {
        let log = Self(Arc::default());
        log.restart(longest_secret);
        log
    }

    /// Keeps `longest_secret` bytes more than it shows, to recognise a secret that the cut splits.
    pub fn restart(&self, longest_secret: usize) {
        let capacity = MAX_OUTPUT_BYTES + longest_secret.max(MAX_OUTPUT_BYTES);
        *self.0.lock() = Written { capacity, ..Written::default() };
    }

    pub fn message(&self, level: Level, text: &str, redactor: &Redactor) -> Result<(), Fault> {
        let mut written = self.0.lock();
        written.charge(text.len())?;
        if level == Level::Debug && !tracing::enabled!(target: TARGET, tracing::Level::DEBUG) {
            return Ok(());
        }
        written.messages += 1;
        if written.messages > MAX_MESSAGES {
            return Ok(());
        }
        let text = redactor.line(text);
        match level {
            Level::Error => tracing::error!(target: TARGET, "{text}"),
            Level::Warn => tracing::warn!(target: TARGET, "{text}"),
            Level::Info => tracing::info!(target: TARGET, "{text}"),
            Level::Debug => tracing::debug!(target: TARGET, "{text}"),
        }
        Ok(())
    }

    /// Logs the output and gives its last lines, which usually say why a driver trapped.
    pub fn finish(&self, redactor: &Redactor) -> Option<String> {
        let Written { messages, output, .. } = &*self.0.lock();
        let output = redactor.text(&String::from_utf8_lossy(output), MAX_OUTPUT_BYTES);
        let lines: Vec<&str> = output.lines().filter(|line| !line.trim().is_empty()).collect();
        for line in lines.iter().take(MAX_MESSAGES) {
            tracing::info!(target: TARGET, "{}", one_line(line));
        }
        let dropped = [*messages, lines.len()].map(|count| count.saturating_sub(MAX_MESSAGES));
        if dropped != [0, 0] {
            let dropped = dropped[0] + dropped[1];
            tracing::warn!(target: TARGET, "dropped {dropped} further lines of this call's log");
        }
        // A panic begins with its file and line, however long its message is.
        let panic = lines.iter().rposition(|line| line.contains(" panicked at "));
        let last = &lines[panic.unwrap_or(lines.len().saturating_sub(LAST_WORDS_LINES))..];
        let last =
            Vec::from_iter(last.iter().copied().filter(|line| !line.contains("RUST_BACKTRACE")));
        (!last.is_empty()).then(|| last.join(" "))
    }
}

impl Written {
    fn charge(&mut self, bytes: usize) -> Result<(), Fault> {
        self.cost = self.cost.saturating_add(bytes + WRITE_COST);
        let flood = || Fault::new(FaultKind::Flood, "the driver flooded its log");
        if self.cost > FLOOD_BYTES { Err(flood()) } else { Ok(()) }
    }
}

impl OutputStream for Log {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        let mut written = self.0.lock();
        written.charge(bytes.len()).map_err(|flood| StreamError::Trap(flood.into()))?;
        let room = written.capacity - written.output.len();
        written.output.extend_from_slice(&bytes[..bytes.len().min(room)]);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(MAX_OUTPUT_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Log {
    async fn ready(&mut self) {}
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 would use this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
