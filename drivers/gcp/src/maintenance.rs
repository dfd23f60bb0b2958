//! Maintenance of its host, which a VM's own status announces.

use std::time::{Duration, SystemTime};

use rootstock_guest_sdk::json::{items, text};

use crate::instance::Instance;

/// A successor may meet the same planned maintenance, and must not be replaced in turn.
const LEAST_AGE: Duration = Duration::from_hours(24);

/// Only for a VM that will be stopped. The others are moved while they run.
pub fn notice(instance: &Instance, now: SystemTime) -> Option<String> {
    let plan = instance.0.pointer("/resourceStatus/upcomingMaintenance")?;
    let is_stopped_by_it = text(&instance.0, "/scheduling/onHostMaintenance") == "TERMINATE";
    let is_open = matches!(text(plan, "/maintenanceStatus"), "PENDING" | "ONGOING");
    let is_new = instance.time("/creationTimestamp").is_some_and(|made| now < made + LEAST_AGE);
    if !is_stopped_by_it || !is_open || (is_new && text(plan, "/type") == "SCHEDULED") {
        return None;
    }
    let mut notice = "maintenance of its host".to_owned();
    if let Some(start) = plan["windowStartTime"].as_str() {
        notice += &format!(" from {start}");
    }
    for reason in items(plan, "/maintenanceReasons").iter().filter_map(|reason| reason.as_str()) {
        notice += &format!(", {reason}");
    }
    Some(notice)
}
