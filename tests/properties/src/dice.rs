//! Cases by seed, and ways to make and to damage input.

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use fastrand::Rng;
use serde_json::{Value, json};

/// What parsers tend to trip over.
const AWKWARD: [&str; 44] = [
    "",
    " ",
    "\t",
    "\n",
    "\r\n",
    "\0",
    "\"",
    "'",
    "\\",
    "/",
    "..",
    ".",
    ":",
    "://",
    "@",
    "*",
    "?",
    "#",
    "%",
    "%2",
    "&",
    "=",
    "+",
    "-",
    "_",
    ",",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    "0",
    "9",
    "e",
    "a",
    "Z",
    "é",
    "İ",
    "µ",
    "😀",
    "\u{feff}",
    "null",
    "99999999999999999999999999999999999999999",
];

/// Runs `case` with the seeds below `count`, and names the first that fails.
pub fn cases(count: u64, mut case: impl FnMut(&mut Rng)) {
    let rounds = std::env::var("PROPERTY_ROUNDS").map_or(1, |text| text.parse().expect("a number"));
    for seed in 0..count * rounds {
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "the case with seed {seed} failed");
    }
}

/// Like [`cases`], and fails if too few inputs were accepted for the case to have shown anything.
pub fn cases_accepting(count: u64, mut case: impl FnMut(&mut Rng) -> bool) {
    let (mut all, mut accepted) = (0, 0);
    cases(count, |random| (all, accepted) = (all + 1, accepted + u64::from(case(random))));
    assert!(accepted * 50 > all && accepted < all, "{accepted} of {all} inputs were accepted");
}

pub fn pick<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}

pub fn word(random: &mut Rng, length: usize) -> String {
    (0..length).map(|_| random.lowercase()).collect()
}

pub fn text(random: &mut Rng) -> String {
    (0..random.usize(..8)).map(|_| pick(random, &AWKWARD)).collect()
}

pub fn in_any_case(random: &mut Rng, text: &str) -> String {
    let flip =
        |c: char| if random.bool() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() };
    text.chars().map(flip).collect()
}

pub fn damage_bytes(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(..4)).min(bytes.len());
        let replacement = match random.u8(..8) {
            0 => vec![random.u8(..)],
            1 => bytes[random.usize(..=start)..end].to_vec(),
            2 => Vec::new(),
            _ => pick(random, &AWKWARD).into(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

pub fn damage_text(random: &mut Rng, text: &str) -> String {
    String::from_utf8_lossy(&damage_bytes(random, text.as_bytes())).into_owned()
}

pub fn value(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 6 } else { 8 }) {
        0 => Value::Null,
        1 => json!(random.bool()),
        2 => json!(pick(random, &[0, 1, -1, 1 << 31, 1 << 32, i64::MIN, i64::MAX])),
        3 => pick(random, &[json!(0.5), json!(-2.5e30), json!(u64::MAX)]),
        4 | 5 => json!(text(random)),
        6 => (0..random.usize(..4)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (text(random), value(random, depth - 1))).collect(),
    }
}

/// The JSON pointers of all that lies below `value`.
pub fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..).map(|index: u32| index.to_string()).zip(items).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it)).collect()
        }
        _ => Vec::new(),
    };
    let with_descendants = |(key, child): (String, &Value)| {
        [String::new()].into_iter().chain(pointers(child)).map(move |rest| format!("/{key}{rest}"))
    };
    children.into_iter().flat_map(with_descendants).collect()
}

/// Replaces one value below `document`, and gives its pointer.
pub fn damage_value(random: &mut Rng, document: &mut Value) -> String {
    let pointer = pick(random, &pointers(document));
    let old = document.pointer_mut(&pointer).unwrap();
    *old = match old.as_str() {
        Some(text) if random.bool() => json!(damage_text(random, text)),
        _ => value(random, 2),
    };
    pointer
}
