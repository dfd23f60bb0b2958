//! Volumes, and their attachments.

use rootstock_devcluster::simulator::Refusal;
use serde_json::{Value, json};

use super::project::{Project, Volume, ZONES, is_due, new_id};
use super::request::{Outcome, Request, bad_request, check_fields, not_found, reply};
use crate::harness::text;

const TYPES: [&str; 2] = ["standard", "fast"];

impl Volume {
    /// A reservation shows only as an attachment.
    pub fn hold(&mut self, server_id: &str, status: &str) {
        self.attachment.get_or_insert((new_id(), server_id.to_owned()));
        self.shown["status"] = status.into();
        if status == "in-use" {
            self.shown["attachments"] = json!([{"server_id": server_id}]);
        }
    }

    pub fn release(&mut self) {
        self.attachment = None;
        (self.shown["status"], self.shown["attachments"]) = ("available".into(), json!([]));
    }
}

impl Project {
    pub fn settle_volumes(&mut self) {
        self.volumes.retain(|_, it| !(is_due(it.due) && it.shown["status"] == "deleting"));
        for volume in self.volumes.values_mut().filter(|volume| is_due(volume.due)) {
            let failing = &mut self.settings.failing_volumes;
            volume.shown["status"] = if *failing > 0 { "error" } else { "available" }.into();
            (*failing, volume.due) = (failing.saturating_sub(1), None);
        }
    }

    pub fn list_volumes(&self, request: &Request) -> Outcome {
        let admits = request.filter(&["name"]);
        let volumes = self.volumes.values().filter(|volume| admits(&volume.shown));
        let show = |volume: &Volume| {
            let mut shown = volume.shown.clone();
            if shown["status"] == "in-use" {
                shown["metadata"]["attached_mode"] = "rw".into();
            }
            shown
        };
        request.page("volumes", volumes.map(show).collect(), self.settings.page_size)
    }

    /// Gives its ID.
    pub fn make_volume(&mut self, given: &Value) -> Result<String, Refusal> {
        check_fields(given, "name size volume_type imageRef availability_zone metadata")?;
        let kind = given["volume_type"].as_str().unwrap_or(TYPES[0]);
        if !TYPES.contains(&kind) {
            return Err(not_found("Volume type with name", kind));
        }
        if given["size"].as_u64().is_none_or(|size| size == 0) {
            return Err(bad_request("Invalid input for field/attribute size."));
        }
        if let Some(zone) = given["availability_zone"].as_str().filter(|it| !ZONES.contains(it)) {
            return Err(bad_request(format!("Availability zone '{zone}' is invalid.")));
        }
        if given.get("imageRef").is_some_and(|id| self.offered("images", "id", id).is_none()) {
            return Err(bad_request(
                "Invalid image identifier or unable to access requested image.",
            ));
        }
        let id = new_id();
        let shown = json!({
            "id": id, "name": text(&given["name"]), "size": given["size"], "volume_type": kind,
            "status": "creating", "attachments": [], "created_at": self.now().replace('Z', ".000000"),
            "metadata": given.get("metadata").unwrap_or(&json!({})),
        });
        let volume =
            Volume { shown, attachment: None, ends_with_server: false, due: self.after_work() };
        self.volumes.insert(id.clone(), volume);
        Ok(id)
    }

    pub fn delete_volume(&mut self, id: &str) -> Outcome {
        let (due, volume) = (self.after_work(), self.volume(id)?);
        if !matches!(text(&volume.shown["status"]), "available" | "error") {
            return Err(bad_request("Invalid volume: Volume status must be available or error."));
        }
        (volume.shown["status"], volume.due) = ("deleting".into(), due);
        reply(202, Value::Null)
    }

    /// A POST merges, and a PUT replaces.
    pub fn volume_metadata(&mut self, request: &Request) -> Outcome {
        let metadata = &mut self.volume(&request.ids[0])?.shown["metadata"];
        if request.name.starts_with("PUT") {
            *metadata = json!({});
        }
        let given = request.body["metadata"].as_object().cloned().unwrap_or_default();
        metadata.as_object_mut().unwrap().extend(given);
        reply(200, json!({"metadata": metadata}))
    }

    pub fn attachments(&mut self, request: &Request) -> Outcome {
        if request.microversion.as_deref() != Some("volume 3.27") {
            return Err(Refusal::new(
                404,
                "itemNotFound",
                "The API version does not support this.",
            ));
        }
        let mut held =
            self.volumes.iter_mut().filter_map(|it| Some((it.1.attachment.clone()?, it)));
        let Some(asked) = request.ids.first() else {
            let all = held.map(|((id, server), (volume, _))| {
                json!({"id": id, "instance": server, "volume_id": volume})
            });
            let found = all.filter(request.filter(&["volume_id"])).collect();
            return request.page("attachments", found, self.settings.page_size);
        };
        let found = held.find(|((id, _), _)| id == asked);
        let ((_, server), (_, volume)) = found.ok_or(not_found("Attachment", asked))?;
        if self.servers.contains_key(&server) && volume.shown["status"] == "in-use" {
            return Err(Refusal::new(409, "conflictingRequest", "Detach it through Nova."));
        }
        volume.release();
        reply(200, json!({"attachments": []}))
    }

    pub fn volume(&mut self, id: &str) -> Result<&mut Volume, Refusal> {
        self.volumes.get_mut(id).ok_or(not_found("Volume", id))
    }
}
