//! What a Machine remembers between steps, and whether its class still looks where its server is.

use rootstock_guest_sdk::{
    Code, Error, Machine, Operation, Result, clouds::openstack::project_id, json::fingerprint,
};
use serde::{Deserialize, Serialize};

use crate::api::Api;

const SCHEME: &str = "openstack://";

/// Every step can also go on without it.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Memo {
    /// Where the server is. A fingerprint, as the host swaps a Secret's values in a state.
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<String>,
    /// The servers, or else the leftover, that a deletion has seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ended: Vec<String>,
    /// A deletion has seen a sign of a volume.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub volume: bool,
}

impl Memo {
    pub fn of(machine: &Machine) -> Self {
        let operations = [Operation::Create, Operation::Initialize, Operation::Delete];
        operations.into_iter().find_map(|it| machine.state_from(it)).unwrap_or_default()
    }

    /// For a Machine whose server this call has seen.
    pub fn here(api: &Api) -> Self {
        Self { project: project(api), ..Self::default() }
    }
}

fn project(api: &Api) -> Option<String> {
    project_id(api.class).map(|id| fingerprint(&id.into()))
}

pub fn provider_id(api: &Api, id: &str) -> String {
    format!("{SCHEME}/{}/{id}", api.spec.region)
}

/// In another region or project, every server is absent.
pub fn check_absence(api: &Api, machine: &Machine) -> Result<()> {
    let place = machine.provider_id.as_deref().and_then(|id| id.strip_prefix(SCHEME));
    let region = place.and_then(|it| it.trim_start_matches('/').rsplit_once('/')).map(|it| it.0);
    let message = match (region, Memo::of(machine).project) {
        (Some(region), _) if !region.eq_ignore_ascii_case(&api.spec.region) => {
            format!("the class names the region {}, but the server is in {region}", api.spec.region)
        }
        (_, known @ Some(_)) if known != project(api) => {
            "the class's credentials are now of another project than the one that holds the server"
                .to_owned()
        }
        _ => return Ok(()),
    };
    Err(Error::new(Code::FailedPrecondition, message).nothing_done())
}
