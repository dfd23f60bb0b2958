//! The time that holds add to a Machine's deadlines, as its annotation records it.

use jiff::Timestamp;
use rootstock_api::{Machine, OperationState, Phase, keys, whole_seconds};

use crate::{Action, Edit, Kind};

/// As long as all holds together, and ending with the last.
struct Standstill {
    from: Timestamp,
    /// `None` during a hold.
    to: Option<Timestamp>,
}

fn read(machine: &Machine) -> Option<Standstill> {
    let (from, to) = machine.metadata.annotation(keys::STANDSTILL)?.split_once('/')?;
    Some(Standstill { from: from.parse().ok()?, to: to.parse().ok() })
}

/// From when a timeout that began at `start` counts.
pub fn shifted(machine: &Machine, start: Timestamp, now: Timestamp) -> Timestamp {
    let Some(Standstill { from, to }) = read(machine) else { return start };
    let end = to.unwrap_or(now).min(now);
    start.checked_add(end.duration_since(from)).unwrap_or(end).min(end).max(start)
}

/// Records the beginning or end of a hold. A Machine without a deadline needs no record.
pub fn record(machine: &Machine, is_held: bool, now: Timestamp) -> Option<Action> {
    let (now, status) = (whole_seconds(now), &machine.status);
    let has_deadline = machine.metadata.is_deleting()
        || !matches!(machine.phase(), Phase::Running | Phase::Available)
        || status.last_operation.state == OperationState::Processing
        || machine.metadata.annotation(keys::SET_ASIDE).is_some();
    let value = match (read(machine), is_held) {
        (Some(Standstill { from, to: None }), false) => format!("{from}/{now}"),
        (Some(Standstill { to: None, .. }), true) | (_, false) => return None,
        _ if !has_deadline => return None,
        (Some(Standstill { from, to: Some(to) }), _)
            if Some(to) >= status.current_status.last_update_time =>
        {
            format!("{}/", now.checked_sub(to.duration_since(from)).unwrap_or(from))
        }
        _ => format!("{now}/"),
    };
    Edit::new(Kind::Machine, &machine.metadata).annotate(keys::STANDSTILL, Some(&value)).action()
}
