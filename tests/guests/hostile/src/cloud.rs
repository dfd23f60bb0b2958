//! As much of the fake cloud's protocol as it takes to run a Machine.

use serde_json::{Value, json};

use crate::{Error, Machine, MachineStatus, Vm, VmState, error, http};

pub fn launch(machine: &Machine, user_data: &[u8]) -> Result<Vm, Error> {
    call("launch", std::slice::from_ref(machine), user_data).map(|instance| vm(&instance))
}

pub fn initialize(machine: &Machine) -> Result<(), Error> {
    call("initialize", std::slice::from_ref(machine), &[]).map(drop)
}

pub fn describe(machines: &[Machine]) -> Result<Vec<MachineStatus>, Error> {
    let status =
        |found: &Value| found.get(0).map(vm).map_or(MachineStatus::Absent, MachineStatus::Found);
    Ok(items(&call("describe", machines, &[])?).map(status).collect())
}

pub fn terminate(machine: &Machine) -> Result<Vec<String>, Error> {
    Ok(items(&call("terminate", std::slice::from_ref(machine), &[])?).map(provider_id).collect())
}

fn call(operation: &str, machines: &[Machine], user_data: &[u8]) -> Result<Value, Error> {
    let target = |machine: &Machine| {
        let id = machine.provider_id.as_ref().and_then(|id| id.rsplit('/').next());
        json!({"name": machine.name, "key": machine.idempotency_key, "id": id})
    };
    let body = json!({
        "cluster": "default",
        "size": "small",
        "machines": machines.iter().map(target).collect::<Vec<_>>(),
        "userData": String::from_utf8_lossy(user_data),
    });
    let cloud = std::env::var("FAKE_CLOUD_URL").map_err(|_| error("FAKE_CLOUD_URL is not set"))?;
    match http::send(&format!("{cloud}/{operation}"), Some(&body.to_string())).map_err(error)? {
        (200, body) => serde_json::from_slice(&body).map_err(|why| error(why.to_string())),
        (_, body) => Err(error(String::from_utf8_lossy(&body))),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn provider_id(id: &Value) -> String {
    format!("fake:///local/{}", id.as_str().unwrap_or_default())
}

fn vm(instance: &Value) -> Vm {
    Vm {
        provider_id: provider_id(&instance["id"]),
        node_name: instance["nodeName"].as_str().map(String::from),
        addresses: Vec::new(),
        state: if instance["state"] == "terminated" { VmState::Terminal } else { VmState::Running },
        reason: None,
        reason_code: None,
        initialized: instance["initialized"] == true,
        extensions: Vec::new(),
    }
}
