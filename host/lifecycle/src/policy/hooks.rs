//! `pre-drain.hook.rootstock.dev/NAME` and `pre-terminate.hook.rootstock.dev/NAME`.

use std::time::Duration;

use rootstock_api::{Meta, duration};

/// The hooks whose keys begin with `prefix`, each with its limit. One that cannot be read has none.
pub fn limits<'a>(
    meta: &'a Meta,
    prefix: &'a str,
) -> impl Iterator<Item = (&'a str, Option<Duration>)> {
    let hooks = meta.annotations.iter().filter(move |(key, _)| key.starts_with(prefix));
    hooks.map(|(key, value)| (key.as_str(), duration::parse(value.trim()).ok()))
}
