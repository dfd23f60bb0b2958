//! One watch request, and the changes that it brings.

use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use kube::core::Status;
use rootstock_lifecycle::{ApiError, Kind, Object};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::decode::{Identity, decode};
use super::{ApiClient, Collection, no_answer, refusal, unreadable};

/// How long after its timeout the server may take to end a watch, and how long to begin one.
const GRACE: Duration = Duration::from_secs(10);
/// Several times what etcd stores.
const LONGEST_LINE: usize = 32 << 20;
const IDLE_BUFFER: usize = 32 << 10;

/// The server is asked to end the watch soon. One that outlasts this has gone silent.
pub(crate) struct Changes {
    api: ApiClient,
    body: Body,
    deadline: Instant,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been handed out.
    consumed: usize,
    /// The part of `buffer` that has been searched for the end of a line.
    searched: usize,
}

#[derive(Deserialize)]
pub(crate) struct Change<'a> {
    #[serde(rename = "type")]
    pub verb: &'a str,
    #[serde(borrow)]
    pub object: &'a RawValue,
}

impl Changes {
    /// Begins after `version`. A server on an old etcd refuses a watch without one.
    pub async fn open(
        api: &ApiClient,
        collection: &Collection,
        version: &str,
        timeout: Duration,
    ) -> Result<Self, ApiError> {
        let seconds = timeout.as_secs().max(1);
        let request = collection.query(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds.to_string()),
        ]);
        let deadline = Instant::now() + Duration::from_secs(seconds) + GRACE;
        let api = api.with_deadline(GRACE);
        let body = api.body(request).await?;
        Ok(Self { api, body, deadline, buffer: Vec::new(), consumed: 0, searched: 0 })
    }

    /// `None` once the server has ended the watch.
    pub async fn next(&mut self) -> Result<Option<Change<'_>>, ApiError> {
        let end = loop {
            match self.buffer[self.searched..].iter().position(|byte| *byte == b'\n') {
                Some(offset) => break self.searched + offset + 1,
                None if self.read_more().await? => {}
                None => return Ok(None),
            }
        };
        let line = &self.buffer[self.consumed..end];
        (self.consumed, self.searched) = (end, end);
        let change: Change = serde_json::from_slice(line).map_err(unreadable)?;
        if change.verb == "ERROR" {
            let status = change.object.get().as_bytes();
            let code = serde_json::from_slice(status).map_or(0, |status: Status| status.code);
            return Err(refusal(code, status));
        }
        Ok(Some(change))
    }

    async fn read_more(&mut self) -> Result<bool, ApiError> {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.searched = self.buffer.len();
        match self.buffer.len() {
            0 => self.buffer.shrink_to(IDLE_BUFFER),
            LONGEST_LINE.. => return Err(unreadable("an object is larger than 32 MiB")),
            _ => {}
        }
        let Ok(frame) = tokio::time::timeout_at(self.deadline, self.body.frame()).await else {
            self.api.connection.replace_pool();
            return Err(ApiError { status: 0, message: "the watch has gone silent".to_owned() });
        };
        let Some(frame) = frame else { return Ok(false) };
        if let Some(data) = frame.map_err(|error| no_answer(&error))?.data_ref() {
            self.buffer.extend_from_slice(data);
        }
        Ok(true)
    }
}

impl Change<'_> {
    pub fn decode(&self, kind: Kind) -> Result<Object, String> {
        decode(kind, self.object)
    }

    /// An object with nothing but the name, UID and version of this one.
    pub fn decode_identity(&self, kind: Kind) -> Option<Object> {
        let stub = json!({"metadata": Identity::of(self.object)});
        Object::decode(kind, stub.to_string().as_bytes()).ok()
    }

    pub fn version(&self) -> String {
        Identity::of(self.object).resource_version
    }
}
