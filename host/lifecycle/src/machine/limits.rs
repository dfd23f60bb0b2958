//! A Machine's timeouts and limits: its own overrides, else the flags.

use std::time::Duration;

use rootstock_api::{Machine, duration, keys};

use crate::Settings;

#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub creation: Duration,
    /// `None` if disabled.
    pub health: Option<Duration>,
    pub drain: Duration,
    pub in_place: Duration,
    pub preserve: Duration,
    pub evict_retries: u32,
    pub node_conditions: &'a str,
}

impl<'a> Limits<'a> {
    pub fn of(machine: &'a Machine, flags: &'a Settings) -> Self {
        let spec = &machine.spec;
        let parsed = |text: Option<&str>| duration::parse(text?).ok();
        let or = |own: &Option<String>, flag| parsed(own.as_deref()).unwrap_or(flag);
        Self {
            creation: parsed(machine.metadata.annotation(keys::EFFECTIVE_CREATION_TIMEOUT))
                .unwrap_or_else(|| or(&spec.creation_timeout, flags.creation_timeout)),
            health: (spec.disable_health_timeout != Some(true))
                .then(|| or(&spec.health_timeout, flags.health_timeout)),
            drain: or(&spec.drain_timeout, flags.drain_timeout),
            in_place: or(&spec.in_place_update_timeout, flags.in_place_update_timeout),
            preserve: or(&spec.machine_preserve_timeout, flags.preserve_timeout),
            evict_retries: (spec.max_evict_retries.and_then(|count| u32::try_from(count).ok()))
                .unwrap_or(flags.max_evict_retries),
            node_conditions: spec.node_conditions.as_deref().unwrap_or(&flags.node_conditions),
        }
    }
}

/// What is wrong with its fields.
pub fn bad_fields(machine: &Machine) -> impl Iterator<Item = String> {
    let durations = [
        ("creationTimeout", &machine.spec.creation_timeout),
        ("healthTimeout", &machine.spec.health_timeout),
        ("drainTimeout", &machine.spec.drain_timeout),
        ("inPlaceUpdateTimeout", &machine.spec.in_place_update_timeout),
        ("machinePreserveTimeout", &machine.spec.machine_preserve_timeout),
    ];
    let malformed = durations.into_iter().filter_map(|(field, text)| {
        Some(format!(
            "spec.{field}: {}; the default applies",
            duration::parse(text.as_deref()?).err()?
        ))
    });
    let negative = (machine.spec.max_evict_retries.filter(|count| *count < 0))
        .map(|_| "spec.maxEvictRetries is negative; the default applies".to_owned());
    malformed.chain(negative).chain(machine.metadata.defect.clone())
}
