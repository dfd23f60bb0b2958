//! Creating, patching and deleting, with the API server's rules.

use std::rc::Rc;
use std::time::Duration;

use rootstock_api::whole_seconds;
use rootstock_lifecycle::{ApiError, Kind};
use serde_json::{Value, json};

use super::admission::{items, tidy, validate};
use super::{Api, Stored, key, refusal, stored, usual_namespace};

/// Which fields a write may change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Main,
    Status,
    /// For scripts and the cluster's own controllers, in place of two requests.
    Whole,
}

type Written = Result<Rc<Stored>, ApiError>;

impl Api {
    pub(crate) fn create(&mut self, kind: Kind, mut json: Value, reach: Reach) -> Written {
        if let (Reach::Main, Some(fields)) = (reach, json.as_object_mut()) {
            fields.remove("status");
        }
        let serial = self.version + 1;
        let meta = &mut json["metadata"];
        if meta["name"].is_null() {
            meta["name"] =
                format!("{}{serial:05}", meta["generateName"].as_str().unwrap_or("")).into();
        }
        if meta["namespace"].is_null() && !usual_namespace(kind).is_empty() {
            meta["namespace"] = usual_namespace(kind).into();
        }
        if reach == Reach::Main || meta["creationTimestamp"].is_null() {
            meta["creationTimestamp"] = json!(whole_seconds(self.now));
        }
        meta["uid"] = format!("00000000-0000-4000-8000-{serial:012x}").into();
        meta["generation"] = 1.into();
        let text = |field: &str| meta[field].as_str().unwrap_or_default();
        let key = key(kind, text("namespace"), text("name"));
        if self.get(kind, &key).is_some() {
            return Err(refusal(409, format!("{} \"{key}\" already exists", kind.plural())));
        }
        tidy(kind, &mut json);
        validate(kind, None, &json)?;
        Ok(self.commit(kind, &key, json, false))
    }

    pub(crate) fn patch(&mut self, kind: Kind, key: &str, patch: &Value, reach: Reach) -> Written {
        let old = self.find(kind, key)?;
        let differs = |field: &str| {
            let wanted = &patch["metadata"][field];
            !wanted.is_null() && *wanted != old.json["metadata"][field]
        };
        if differs("resourceVersion") {
            return Err(refusal(409, "the object has been modified"));
        }
        // A custom resource's status subresource drops all metadata but the version, unread.
        if differs("uid") && reaches(kind, reach, "metadata") {
            return Err(refusal(422, "metadata.uid: field is immutable"));
        }
        let mut json = old.json.clone();
        for (field, change) in patch.as_object().into_iter().flatten() {
            if reaches(kind, reach, field) {
                json_patch::merge(&mut json[field], change);
            }
        }
        if let Some(fields) = json.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        tidy(kind, &mut json);
        if json == old.json {
            return Ok(old);
        }
        validate(kind, Some(&old.json), &json)?;
        if json["spec"] != old.json["spec"]
            || (kind == Kind::Class && json["providerSpec"] != old.json["providerSpec"])
        {
            json["metadata"]["generation"] = (old.meta().generation + 1).into();
        }
        let released =
            old.meta().is_deleting() && items(&json["metadata"]["finalizers"]).is_empty();
        if released && json["metadata"]["deletionGracePeriodSeconds"] == 0 {
            // The reply shows the write; watchers see only the state before it.
            self.erase(kind, key);
            return Ok(stored(kind, key, json));
        }
        Ok(self.commit(kind, key, json, false))
    }

    /// Gives the object if it lingers. An empty `uid` is no precondition.
    pub(crate) fn delete(
        &mut self,
        kind: Kind,
        key: &str,
        uid: &str,
        grace_seconds: Option<u32>,
    ) -> Result<Option<Rc<Stored>>, ApiError> {
        let old = self.find_by_uid(kind, key, uid)?;
        let grace = match old.pod() {
            Some(pod) if !pod.spec.node_name.is_empty() && !has_finished(&old) => {
                let own = pod.spec.termination_grace_period_seconds.unwrap_or(30).unsigned_abs();
                grace_seconds.map_or(own, u64::from)
            }
            _ => 0,
        };
        if grace == 0 && old.meta().finalizers.is_empty() {
            self.erase(kind, key);
            return Ok(None);
        }
        if old.json["metadata"]["deletionGracePeriodSeconds"]
            .as_u64()
            .is_some_and(|set| set <= grace)
        {
            return Ok(Some(old));
        }
        let mut json = old.json.clone();
        let meta = &mut json["metadata"];
        meta["deletionTimestamp"] = json!(whole_seconds(self.now + Duration::from_secs(grace)));
        meta["deletionGracePeriodSeconds"] = grace.into();
        meta["generation"] = (old.meta().generation + 1).into();
        Ok(Some(self.commit(kind, key, json, false)))
    }

    /// Removes an object, whatever its finalizers.
    pub(crate) fn erase(&mut self, kind: Kind, key: &str) {
        if let Some(old) = self.get(kind, key) {
            self.commit(kind, key, old.json.clone(), true);
        }
    }

    pub(super) fn find_by_uid(&self, kind: Kind, key: &str, uid: &str) -> Written {
        let found = self.find(kind, key)?;
        if !uid.is_empty() && uid != found.meta().uid {
            return Err(refusal(409, "Precondition failed: the UID differs"));
        }
        Ok(found)
    }
}

fn reaches(kind: Kind, reach: Reach, field: &str) -> bool {
    match reach {
        Reach::Whole => true,
        Reach::Main => field != "status",
        // Unlike a custom resource's, a Node's status subresource takes metadata too.
        Reach::Status => field == "status" || (kind == Kind::Node && field == "metadata"),
    }
}

fn has_finished(pod: &Stored) -> bool {
    matches!(pod.json["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
}
