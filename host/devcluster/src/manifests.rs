//! What installs a driver in the local cluster.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// The ConfigMap `driver-PROVIDER`, with `settings` as its `driver.yaml`. Without a component it
/// configures the built-in driver.
pub fn driver_config_map(provider: &str, settings: &Value, component: Option<&[u8]>) -> Value {
    let labels = json!({"rootstock.dev/driver": provider});
    let mut config_map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": format!("driver-{provider}"), "labels": labels},
        "data": {"driver.yaml": settings.to_string()},
    });
    if let Some(component) = component {
        config_map["binaryData"] = json!({"driver.wasm": BASE64_STANDARD.encode(component)});
    }
    config_map
}

/// The same component with another digest: it gains a custom section that holds `edition`.
pub fn new_edition(component: &[u8], edition: u32) -> Vec<u8> {
    const NAME: &[u8] = b"edition";
    const HEADER: [u8; 3] = [0, NAME.len() as u8 + 5, NAME.len() as u8];
    [component, &HEADER, NAME, &edition.to_le_bytes()].concat()
}
