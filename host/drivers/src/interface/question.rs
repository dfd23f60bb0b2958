//! Lifecycle's questions in the interface's types.

use rootstock_lifecycle::driver::{Class, Machine};
use rootstock_sandbox::types;

pub fn class(class: &Class) -> types::Class {
    types::Class {
        name: class.name.clone(),
        provider_spec: class.provider_spec.clone(),
        secret: class.secret.iter().map(|(key, value)| (key.clone(), value.0.clone())).collect(),
        extensions: Vec::new(),
    }
}

pub fn machine(machine: Machine) -> types::Machine {
    types::Machine {
        name: machine.name,
        uid: machine.uid,
        idempotency_key: machine.idempotency_key,
        provider_id: machine.provider_id,
        labels: machine.labels.into_iter().collect(),
        annotations: machine.annotations.into_iter().collect(),
        node_template: machine.node_template,
        state: machine.state.map(|state| types::StepState {
            operation: state.operation,
            data: state.data,
            extensions: Vec::new(),
        }),
        extensions: Vec::new(),
    }
}
