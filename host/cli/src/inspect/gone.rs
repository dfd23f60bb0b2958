//! What Events still tell of a Machine that is gone. This is also the output of `-o json`.

use anyhow::Result;
use k8s_openapi::api::core::v1::Event;
use rootstock_lifecycle::End;
use serde::Serialize;

use super::history::{Entry, history, mentions};
use crate::cluster::Cluster;

#[derive(Serialize)]
pub struct Gone {
    pub name: String,
    phase: &'static str,
    /// Oldest first.
    pub history: Vec<Entry>,
}

impl Gone {
    /// `name` is the Machine's, or after an unusual end its Node's.
    pub async fn find(cluster: &Cluster, name: &str) -> Result<Option<Self>> {
        let ends =
            cluster.events(&format!("involvedObject.kind=Machine,reason={}", End::EVENT)).await?;
        let machine_of = |event: &Event| event.involved_object.name.clone();
        let is_own = ends.iter().any(|end| machine_of(end).as_deref() == Some(name));
        let by_node = ends.iter().filter(|end| {
            !is_own && End::node_in(end.message.as_deref().unwrap_or_default()) == Some(name)
        });
        let latest = by_node.max_by_key(|end| end.last_timestamp.as_ref().map(|time| time.0));
        let name = latest.and_then(machine_of).unwrap_or_else(|| name.to_owned());

        let own = format!("involvedObject.kind=Machine,involvedObject.name={name}");
        let mut events = cluster.events(&own).await?;
        let of_sets = cluster.events("involvedObject.kind=MachineSet").await?;
        events.extend(of_sets.into_iter().filter(|event| mentions(event, &name)));
        Ok((!events.is_empty()).then(|| Self {
            name,
            phase: "Gone",
            history: history(&events, []),
        }))
    }
}
