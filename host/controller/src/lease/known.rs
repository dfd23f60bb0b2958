//! One Lease, as this process last saw it.

use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use rootstock_lifecycle::ApiError;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::client::{ApiClient, Collection, unreadable};

pub(super) struct KnownLease {
    pub name: &'static str,
    pub leases: Collection,
    /// This process, as a holder.
    identity: String,
    duration: Duration,
    /// Null if there is none.
    lease: Value,
    /// Counted from when its last change was seen here, as clocks differ between hosts.
    expires: Instant,
}

impl KnownLease {
    pub fn new(
        name: &'static str,
        leases: Collection,
        identity: String,
        duration: Duration,
    ) -> Self {
        Self { name, leases, identity, duration, lease: Value::Null, expires: Instant::now() }
    }

    pub fn holder(&self) -> &str {
        self.lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.lease["metadata"]["uid"].as_str().unwrap_or_default()
    }

    /// When this process may take it, if it may not yet. Deleting a lease does not hurry that,
    /// since its holder goes on acting until it notices.
    pub fn taken_until(&self) -> Option<Instant> {
        (self.holder() != self.identity && Instant::now() < self.expires).then_some(self.expires)
    }

    pub fn note_from_watch(&mut self, lease: &Value) {
        if lease["metadata"]["name"] == self.name && version(lease) > version(&self.lease) {
            self.note(lease.clone());
        }
    }

    pub async fn read(&mut self, api: &ApiClient) -> Result<(), ApiError> {
        match api.call(self.leases.member(Method::GET, self.name)?).await {
            Ok(body) => self.note(serde_json::from_slice(&body).map_err(unreadable)?),
            Err(error) if error.is_not_found() => self.lease = Value::Null,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Takes or renews it, unless it has changed since it was last seen.
    pub async fn hold(&mut self, api: &ApiClient) -> Result<(), ApiError> {
        let now = format!("{:.6}", Timestamp::now());
        let mut spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.duration.as_secs_f64().ceil() as i32,
            "renewTime": now,
        });
        if self.holder() != self.identity {
            let earlier = self.lease["spec"]["leaseTransitions"].as_i64();
            spec["leaseTransitions"] =
                json!(earlier.map_or(0, |count| (count as i32).saturating_add(1)));
            spec["acquireTime"] = json!(now);
        }
        self.write(api, spec).await
    }

    /// False if another has taken it. One that was deleted is made anew; where its namespace is
    /// being deleted nobody can do that, so its last holder finishes the work.
    pub async fn renew(&mut self, api: &ApiClient) -> Result<bool, ApiError> {
        let mut result = self.hold(api).await;
        if result.as_ref().is_err_and(|error| error.is_conflict() || error.is_not_found()) {
            self.read(api).await?;
            if !self.lease.is_null() && self.holder() != self.identity {
                return Ok(false);
            }
            result = self.hold(api).await;
        }
        match result {
            Err(error) if !error.is_namespace_ending() => Err(error),
            _ => Ok(true),
        }
    }

    /// If it is this process's. In the way of client-go, so that upstream also takes over at once.
    pub async fn release(&mut self, api: &ApiClient) -> Result<(), ApiError> {
        loop {
            self.read(api).await?;
            if self.holder() != self.identity {
                return Ok(());
            }
            // A renewal that was cut short may still arrive in between.
            match self.write(api, json!({"holderIdentity": "", "leaseDurationSeconds": 1})).await {
                Err(error) if error.is_conflict() => {}
                result => return result,
            }
        }
    }

    async fn write(&mut self, api: &ApiClient, changes: Value) -> Result<(), ApiError> {
        let request = if self.lease["spec"].is_object() {
            let mut lease = self.lease.clone();
            for (field, value) in changes.as_object().into_iter().flatten() {
                lease["spec"][field] = value.clone();
            }
            self.leases.member(Method::PUT, self.name)?.with_body(&lease)
        } else {
            self.leases.create(&json!({"metadata": {"name": self.name}, "spec": changes}))
        };
        let body = api.call(request).await?;
        self.note(serde_json::from_slice(&body).map_err(unreadable)?);
        Ok(())
    }

    fn note(&mut self, lease: Value) {
        let changed = lease["spec"] != self.lease["spec"];
        self.lease = lease;
        if changed {
            let seconds = self.lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(0);
            let seconds = if self.holder().is_empty() { 0 } else { seconds.min(u32::MAX.into()) };
            self.expires = Instant::now() + Duration::from_secs(seconds);
        }
    }
}

fn version(lease: &Value) -> Option<u64> {
    lease["metadata"]["resourceVersion"].as_str()?.parse().ok()
}
