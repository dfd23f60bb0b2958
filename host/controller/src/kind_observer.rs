//! Turns what a watcher sees of one kind into observations.

use std::sync::Arc;

use rootstock_lifecycle::{ApiError, Engine, Kind, Object, Observation};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use crate::client::{Change, decode};
use crate::watcher::Observer;

/// Beyond this, a list keeps no Secret's data. The engine reads again what a class needs.
const SECRET_BYTES_PER_LIST: usize = 2 << 20;

pub(crate) struct KindObserver {
    kind: Kind,
    observations: mpsc::Sender<Observation>,
    /// Of the list that is under way.
    secret_bytes: usize,
}

impl KindObserver {
    pub fn new(kind: Kind, observations: mpsc::Sender<Observation>) -> Self {
        Self { kind, observations, secret_bytes: 0 }
    }

    async fn report(&self, observation: Observation) {
        // The receiver goes only together with this task.
        let _ = self.observations.send(observation).await;
    }
}

impl Observer for KindObserver {
    type Object = Object;

    fn needs_list(&self) -> bool {
        Engine::needs_list(self.kind)
    }

    fn decode(&mut self, json: &RawValue) -> Result<Option<Object>, ApiError> {
        Ok(usable(decode(self.kind, json)).map(|it| within_budget(it, &mut self.secret_bytes)))
    }

    async fn listed(&mut self, objects: Vec<Object>, version: u64) {
        self.secret_bytes = 0;
        self.report(Observation::Listed { kind: self.kind, objects, version }).await;
    }

    async fn changed(&mut self, change: &Change<'_>) -> Result<String, ApiError> {
        let is_deleted = change.verb == "DELETED";
        let object = usable(decode(self.kind, change.object));
        let object = object.or_else(|| change.decode_identity(self.kind).filter(|_| is_deleted));
        let Some(object) = object else { return Ok(change.version()) };
        let version = object.meta().resource_version.clone();
        let observation = if is_deleted { Observation::Deleted } else { Observation::Applied };
        self.report(observation(object)).await;
        Ok(version)
    }

    async fn failed(&mut self, _: &ApiError, was_current: bool) {
        self.secret_bytes = 0;
        if was_current {
            self.report(Observation::Stale(self.kind)).await;
        }
    }

    async fn resumed(&mut self) {
        self.report(Observation::Resumed(self.kind)).await;
    }
}

fn usable(decoded: Result<Object, String>) -> Option<Object> {
    decoded.inspect_err(|defect| tracing::warn!("ignoring {defect}")).ok()
}

fn within_budget(mut object: Object, kept: &mut usize) -> Object {
    if let Object::Secret(secret) = &mut object {
        let size: usize = secret.data.values().map(|value| value.0.len()).sum();
        if *kept + size <= SECRET_BYTES_PER_LIST {
            *kept += size;
        } else {
            let secret = Arc::make_mut(secret);
            secret.data.clear();
            secret.data_dropped = true;
        }
    }
    object
}
