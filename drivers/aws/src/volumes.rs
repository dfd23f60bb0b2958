//! The EBS volume behind a PersistentVolume.

use serde_json::Value;

pub fn id(spec: &Value) -> Option<String> {
    let id = match spec["awsElasticBlockStore"]["volumeID"].as_str() {
        Some(id) => in_tree_id(id)?,
        None if spec["csi"]["driver"] == "ebs.csi.aws.com" => {
            spec["csi"]["volumeHandle"].as_str()?
        }
        None => return None,
    };
    (!id.is_empty()).then(|| id.to_owned())
}

/// A bare ID, `aws://ZONE/ID` or `aws:///ID`.
fn in_tree_id(text: &str) -> Option<&str> {
    let Some(url) = text.strip_prefix("aws://") else { return Some(text) };
    let id = url.split_once('/')?.1.trim_matches('/');
    (id.starts_with("vol-") && !id.contains('/')).then_some(id)
}
