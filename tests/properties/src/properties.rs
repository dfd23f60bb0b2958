//! Seeded property and mutation tests of the parsers that this project wrote.
//!
//! `PROPERTY_ROUNDS=100` runs a hundred times as many cases.

mod arguments;
mod cloud_replies;
mod dice;
mod driver_settings;
mod lenient_json;
mod manifests;
mod numbers;
mod objects;
mod redaction;
mod sound_clouds;
mod watch_stream;
mod web_text;

// What the private modules that are compiled in here expect of their crate's root.
use rootstock_sandbox::{NoticeListing, digest, types};
