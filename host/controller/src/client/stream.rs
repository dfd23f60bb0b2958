//! One watch request, and the changes that it brings.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::core::Status;
use rootstock_lifecycle::{ApiError, Kind, Object};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use tokio::time::{Instant, timeout_at};
use tokio_util::io::StreamReader;

use super::decode::Identity;
use super::{ApiClient, Collection, no_answer, refusal, unknown, unreadable};

/// How long after its timeout the server may take to end a watch, and how long to begin one.
const GRACE: Duration = Duration::from_secs(10);
/// Several times what etcd stores.
const LONGEST_LINE: usize = 32 << 20;
const IDLE_BUFFER: usize = 32 << 10;

/// The server is asked to end the watch soon. One that outlasts this has gone silent.
pub(crate) struct Changes {
    api: ApiClient,
    body: StreamReader<BoxStream<'static, io::Result<Bytes>>, Bytes>,
    deadline: Instant,
    line: Vec<u8>,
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
        let chunks = api.body(request).await?.into_data_stream().map_err(io::Error::other);
        Ok(Self { api, body: StreamReader::new(chunks.boxed()), deadline, line: Vec::new() })
    }

    /// `None` once the server has ended the watch.
    pub async fn next(&mut self) -> Result<Option<Change<'_>>, ApiError> {
        self.line.clear();
        self.line.shrink_to(IDLE_BUFFER);
        let mut body = (&mut self.body).take(LONGEST_LINE as u64);
        let Ok(read) = timeout_at(self.deadline, body.read_until(b'\n', &mut self.line)).await
        else {
            self.api.connection.replace_pool();
            return Err(unknown("the watch has gone silent"));
        };
        match read.map_err(|error| no_answer(&error))? {
            _ if self.line.ends_with(b"\n") => {}
            LONGEST_LINE => return Err(unreadable("an object is larger than 32 MiB")),
            _ => return Ok(None),
        }
        let change: Change = serde_json::from_slice(&self.line).map_err(unreadable)?;
        if change.verb == "ERROR" {
            let status = change.object.get().as_bytes();
            let code = serde_json::from_slice(status).map_or(0, |status: Status| status.code);
            return Err(refusal(code, status));
        }
        Ok(Some(change))
    }
}

impl Change<'_> {
    /// An object with nothing but the name, UID and version of this one.
    pub fn decode_identity(&self, kind: Kind) -> Option<Object> {
        let stub = json!({"metadata": Identity::of(self.object)});
        Object::decode(kind, stub.to_string().as_bytes()).ok()
    }

    pub fn version(&self) -> String {
        Identity::of(self.object).resource_version
    }
}
