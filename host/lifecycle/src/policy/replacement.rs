//! On which grounds a Machine is to be replaced although it has not failed.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, MachineDeployment, MachineSet, Meta, Phase, duration, keys};

use crate::Settings;
use crate::entropy::hash_number;

/// Begins the value of `rootstock.dev/replace` that the host writes for a cloud's notice.
pub const NOTICE: &str = "notice: ";

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum Ground {
    Notice,
    Request,
    Outage,
    Drift,
    Age,
}

impl Ground {
    pub fn keeps_to_window(self) -> bool {
        matches!(self, Self::Drift | Self::Age)
    }
}

/// What a deployment asks for. What cannot be read asks for nothing.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    pub max_age: Option<Duration>,
    pub replaces_drift: bool,
}

impl Rules {
    pub fn of(deployment: &MachineDeployment, settings: &Settings) -> Self {
        let on_drift = deployment.metadata.annotation(keys::ON_DRIFT);
        Self {
            max_age: max_age(deployment, settings).ok().flatten(),
            replaces_drift: on_drift
                .is_some_and(|word| word.trim().eq_ignore_ascii_case("replace")),
        }
    }

    pub fn ground(self, machine: &Machine, set: &MachineSet, now: Timestamp) -> Option<Ground> {
        let meta = &machine.metadata;
        // From a template it would reach each successor too.
        let is_inherited = |reason: &&str| {
            set.spec.template.metadata.annotations.get(keys::REPLACE).is_some_and(|it| it == reason)
        };
        Some(match request(meta).filter(|reason| !is_inherited(reason)) {
            Some(reason) if reason.starts_with(NOTICE) => Ground::Notice,
            Some(_) => Ground::Request,
            None if cut_off_since(machine).is_some() => Ground::Outage,
            None if self.replaces_drift && meta.annotation(keys::DRIFT).is_some() => Ground::Drift,
            None => self.too_old_from(meta).filter(|time| *time <= now).map(|_| Ground::Age)?,
        })
    }

    /// Drawn from the UID within the last tenth of the age, so that Machines born together part.
    pub fn too_old_from(self, machine: &Meta) -> Option<Timestamp> {
        let age = self.max_age?;
        let thousandths = (hash_number(&[machine.uid.as_bytes()]) % 1000) as u32;
        machine.created().checked_add(age - age / 10_000 * thousandths).ok()
    }
}

/// Machines that expire before their successors can join would be replaced without a pause.
pub(super) fn max_age(
    deployment: &MachineDeployment,
    settings: &Settings,
) -> Result<Option<Duration>, String> {
    let Some(text) = deployment.metadata.annotation(keys::MAX_AGE) else { return Ok(None) };
    let age = duration::parse(text.trim()).map_err(|error| error.to_string())?;
    let own = deployment.spec.template.spec.creation_timeout.as_deref();
    let least = own.and_then(|it| duration::parse(it).ok()).unwrap_or(settings.creation_timeout);
    if age < least.max(Duration::from_secs(1)) {
        return Err(format!(
            "{text:?} is less than the creation timeout, {}",
            duration::format(least)
        ));
    }
    Ok(Some(age))
}

/// The reason in `rootstock.dev/replace`, unless it reads like a no.
pub fn request(meta: &Meta) -> Option<&str> {
    meta.annotation(keys::REPLACE).filter(|reason| is_reason(reason))
}

pub fn is_reason(value: &str) -> bool {
    !value.trim().is_empty() && !is_no(value)
}

pub(super) fn is_no(value: &str) -> bool {
    ["false", "no", "never", "off", "0"].iter().any(|no| value.trim().eq_ignore_ascii_case(no))
}

/// When the VM of a Machine that is to be replaced ends in any case.
pub fn deadline(meta: &Meta) -> Option<Timestamp> {
    meta.annotation(keys::REPLACE_BY)?.trim().parse().ok()
}

/// The mark lapses when the phase ends or its timeout starts over.
pub fn cut_off_since(machine: &Machine) -> Option<Timestamp> {
    let since = machine.metadata.annotation(keys::CUT_OFF)?.parse().ok()?;
    let status = &machine.status.current_status;
    (status.phase == Phase::Unknown && status.last_update_time == Some(since)).then_some(since)
}

pub fn is_wide_outage(silent: i64, nodes: i64) -> bool {
    silent >= 2 && silent * 3 > nodes
}
