//! An Event that is yet to be written.

use k8s_openapi::api::core::v1::ObjectReference;
use rootstock_drivers::DriverEvent;
use rootstock_lifecycle::{Event, Kind};

use crate::lease::{FLEET_LEASE, MACHINE_LEASE};

pub(crate) struct PendingEvent {
    pub(super) about: ObjectReference,
    pub(super) component: &'static str,
    pub(super) warning: bool,
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl PendingEvent {
    pub fn elected(lease: &'static str, uid: &str, identity: &str) -> Self {
        Self {
            about: reference("coordination.k8s.io/v1", "Lease", lease, uid),
            component: lease,
            warning: false,
            reason: "LeaderElection",
            message: format!("{identity} became leader"),
        }
    }
}

impl From<Event> for PendingEvent {
    fn from(Event { about, warning, reason, message }: Event) -> Self {
        let component = match (about.kind, reason) {
            (
                Kind::Set,
                "SuccessfulCreate" | "SuccessfulDelete" | "FailedCreate" | "FailedDelete",
            ) => "machineset-controller",
            (Kind::Set | Kind::Deployment, _) => FLEET_LEASE,
            _ => MACHINE_LEASE,
        };
        let about = reference(about.kind.api_version(), about.kind.name(), &about.name, &about.uid);
        Self { about, component, warning, reason, message }
    }
}

impl From<DriverEvent> for PendingEvent {
    fn from(DriverEvent { object, warning, reason, message, .. }: DriverEvent) -> Self {
        Self { about: object, component: MACHINE_LEASE, warning, reason, message }
    }
}

fn reference(api_version: &str, kind: &str, name: &str, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(api_version.to_owned()),
        kind: Some(kind.to_owned()),
        name: Some(name.to_owned()),
        uid: Some(uid.to_owned()),
        ..ObjectReference::default()
    }
}
