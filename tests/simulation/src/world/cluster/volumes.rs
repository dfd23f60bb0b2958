//! A volume follows its pod from Node to Node.

use rootstock_api::VolumeAttachment;
use rootstock_lifecycle::Kind;
use serde_json::{Value, json};

use crate::World;
use crate::api::{Change, Reach};

impl World {
    /// Makes the claim `name`, bound to the volume `pv-<name>`, whose ID is `vol-<name>`.
    pub fn add_volume(&mut self, name: &str) {
        let volume = format!("pv-{name}");
        self.apply(json!({"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": {"volumeName": volume}}));
        let csi = json!({"driver": "disks", "volumeHandle": format!("vol-{name}")});
        self.apply(
            json!({"kind": "PersistentVolume", "metadata": {"name": volume}, "spec": {"csi": csi}}),
        );
    }

    pub(super) fn tend_volumes(&mut self) {
        let wanted = self.wanted_attachments();
        for attachment in self.api.attachments().cloned().collect::<Vec<_>>() {
            let (volume, node) = ends(&attachment);
            // Only a kubelet can unmount, unless its Node has gone.
            let can_unmount = self.api.node(node).is_none() || self.kubelet_works(node);
            if can_unmount
                && !volume.is_empty()
                && !wanted.contains(&(volume.to_owned(), node.to_owned()))
            {
                self.api.delete(Kind::Attachment, &attachment.metadata.name, "", None).ok();
            }
        }
        for (volume, node) in wanted {
            if !self.api.attachments().any(|attachment| ends(attachment).0 == volume) {
                let attachment = json!({
                    "metadata": {"name": format!("{volume}-on-{node}"), "finalizers": ["attacher"]},
                    "spec": {"nodeName": node, "source": {"persistentVolumeName": volume}},
                });
                self.api.create(Kind::Attachment, attachment, Reach::Whole).ok();
            }
        }
    }

    pub(super) fn attachment_changed(&mut self, change: &Change) {
        let stored = change.after.clone();
        let Some(attachment) = stored.attachment() else { return };
        self.list_attached_volumes(ends(attachment).1);
        let (wait, patch) = match &change.before {
            _ if change.removed => return self.tend_volumes(),
            None => (self.cluster.attach_time, json!({"status": {"attached": true}})),
            Some(before) if stored.meta().is_deleting() && !before.meta().is_deleting() => {
                (self.cluster.detach_time, json!({"metadata": {"finalizers": null}}))
            }
            Some(_) => return,
        };
        self.after(wait, move |world| {
            if world.api.still_has(&stored) {
                world.update(Kind::Attachment, &stored.key, &patch);
            }
        });
    }

    /// Pairs of a volume and a Node.
    fn wanted_attachments(&self) -> Vec<(String, String)> {
        let mut wanted = Vec::new();
        for pod in self.api.pods().filter(|pod| self.api.node(&pod.spec.node_name).is_some()) {
            for claim in
                pod.spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref())
            {
                if self.api.get(Kind::Claim, &claim.claim_name).is_some() {
                    wanted.push((format!("pv-{}", claim.claim_name), pod.spec.node_name.clone()));
                }
            }
        }
        wanted
    }

    fn list_attached_volumes(&mut self, node: &str) {
        let attached =
            self.api.attachments().filter(|each| each.status.attached && ends(each).1 == node);
        let listed: Vec<Value> = attached
            .map(|each| json!({"name": format!("kubernetes.io/csi/disks^{}", ends(each).0.replacen("pv-", "vol-", 1))}))
            .collect();
        self.update(Kind::Node, node, &json!({"status": {"volumesAttached": listed}}));
    }
}

fn ends(attachment: &VolumeAttachment) -> (&str, &str) {
    (
        attachment.spec.source.persistent_volume_name.as_deref().unwrap_or_default(),
        &attachment.spec.node_name,
    )
}
