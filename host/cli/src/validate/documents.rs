//! From a file, as people save it, to its YAML or JSON documents.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

const MAX_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 64;
/// What aliases may add to a file.
const MAX_REPLAYED_EVENTS: usize = 200_000;
/// More than a file of the largest size holds, unless it was made to.
const MAX_NODES: usize = 3_000_000;

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Vec<Value>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "is larger than the limit of 16 MiB");
    parse(&decode(&bytes)?)
}

/// UTF-8, or UTF-16 with a byte-order mark, which PowerShell's `>` writes.
fn decode(bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        let sound = text.chars().take_while(|c| *c != char::REPLACEMENT_CHARACTER);
        let line = 1 + sound.filter(|c| *c == '\n').count();
        bail!("line {line} is not {} text; save the file as UTF-8", encoding.name());
    }
    ensure!(!text.contains('\0'), "is not text; save the file as UTF-8");
    // Files that were joined with `cat` have a mark at the start of each part.
    Ok(text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"))
}

fn parse(text: &str) -> Result<Vec<Value>> {
    if !text.trim_start().starts_with(['{', '[']) {
        return parse_yaml(text);
    }
    // YAML's flow style also starts with a bracket, but does not allow one value after another.
    let values: Result<Vec<Value>, _> =
        serde_json::Deserializer::from_str(text).into_iter().collect();
    match values {
        Ok(values) if values.iter().any(|value| depth(value) > MAX_DEPTH) => too_deep(),
        Ok(values) => Ok(values),
        Err(error) if error.to_string().starts_with("recursion limit") => too_deep(),
        Err(error) => parse_yaml(text).map_err(|yaml| anyhow!("is not JSON ({error}), and {yaml}")),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn too_deep<T>() -> Result<T> {
    bail!("is nested deeper than the limit of {MAX_DEPTH} levels")
}

/// Reads scalars as kubectl does: `yes` is true, and `010` is eight.
fn parse_yaml(text: &str) -> Result<Vec<Value>> {
    let mut options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        // A quoted line could be a Secret's.
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_documents: MAX_NODES,
            max_merge_keys: MAX_REPLAYED_EVENTS,
            max_total_scalar_bytes: 2 * MAX_BYTES as usize,
            // Many classes may well share one anchor.
            enforce_alias_anchor_ratio: false,
        },
    };
    options.alias_limits.max_total_replayed_events = MAX_REPLAYED_EVENTS;
    serde_saphyr::from_str_multiple_with_options(text, options).or_else(explain)
}

fn explain(error: serde_saphyr::Error) -> Result<Vec<Value>> {
    use serde_saphyr::{Error, budget::BudgetBreach};
    match error {
        Error::AliasError { error, .. } => explain(*error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        Error::Budget {
            breach: BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. }, ..
        } => {
            bail!("has more than the limit of {MAX_NODES} values")
        }
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => {
            bail!("has aliases that expand beyond the limit")
        }
        // The scanner's own limit, on brackets, has no variant.
        _ if error.to_string().starts_with("recursion limit") => too_deep(),
        _ => {
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            bail!("is not valid YAML: {message}")
        }
    }
}
