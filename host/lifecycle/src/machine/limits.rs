//! A Machine's timeouts and limits: its own overrides, else the flags.

use std::time::Duration;

use rootstock_api::{Machine, duration, keys};

use super::pass::Pass;
use crate::settings::Settings;

pub(super) struct Limits<'a> {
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
    pub(super) fn of(machine: &'a Machine, flags: &'a Settings) -> Self {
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

pub(super) fn warn_of_bad_fields(pass: &mut Pass) {
    let machine = pass.machine;
    let durations = [
        ("creationTimeout", &machine.spec.creation_timeout),
        ("healthTimeout", &machine.spec.health_timeout),
        ("drainTimeout", &machine.spec.drain_timeout),
        ("inPlaceUpdateTimeout", &machine.spec.in_place_update_timeout),
        ("machinePreserveTimeout", &machine.spec.machine_preserve_timeout),
    ];
    for (field, text) in durations {
        if let Some(Err(error)) = text.as_deref().map(duration::parse) {
            pass.warn_once("InvalidField", format!("spec.{field}: {error}; the default applies"));
        }
    }
    if machine.spec.max_evict_retries.is_some_and(i32::is_negative) {
        pass.warn_once(
            "InvalidField",
            "spec.maxEvictRetries is negative; the default applies".into(),
        );
    }
    if let Some(defect) = &machine.metadata.defect {
        pass.warn_once("InvalidField", defect.clone());
    }
}
