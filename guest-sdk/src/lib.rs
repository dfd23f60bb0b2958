//! What a rootstock driver written in Rust needs.
