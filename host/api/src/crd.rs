//! The CustomResourceDefinitions, generated from the Rust types.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::{API_VERSION, GROUP, Machine, MachineClass, MachineDeployment, MachineSet, VERSION};

/// A Kubernetes quantity: a decimal number, then a unit or an exponent.
const QUANTITY: &str =
    r"^[+-]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?(\d+\.?\d*|\.\d+))?$";

/// One definition for each kind of `machine.sapcloud.io`.
pub fn crds() -> Vec<Value> {
    vec![class(), machine(), set(), deployment()]
}

fn class() -> Value {
    let mut schema = schema_of::<MachineClass>();
    schema["required"] = json!(["providerSpec"]);
    let fields = &mut schema["properties"];
    for open in ["providerSpec", "nodeTemplate"] {
        fields[open]["type"] = json!("object");
        fields[open]["x-kubernetes-preserve-unknown-fields"] = json!(true);
    }
    for resources in ["capacity", "virtualCapacity"] {
        fields["nodeTemplate"]["properties"][resources]["additionalProperties"]["pattern"] =
            json!(QUANTITY);
    }
    for reference in ["secretRef", "credentialsSecretRef"] {
        fields[reference]["x-kubernetes-map-type"] = json!("atomic");
    }
    let columns = vec![column("Provider", "string", ".provider"), age()];
    definition("MachineClass", "machineclasses", "mcc", version(schema, columns))
}

fn machine() -> Value {
    let columns = vec![
        column("Status", "string", ".status.currentStatus.phase"),
        age(),
        column("Node", "string", ".metadata.labels.node"),
        wide(column("ProviderID", "string", ".spec.providerID")),
        column("Class", "string", ".spec.class.name"),
        column("Reason", "string", ".status.lastOperation.description"),
    ];
    let mut version = version(schema_of::<Machine>(), columns);
    version["subresources"] = json!({"status": {}});
    definition("Machine", "machines", "mc", version)
}

fn set() -> Value {
    let columns = vec![
        column("Desired", "integer", ".spec.replicas"),
        column("Current", "integer", ".status.replicas"),
        column("Ready", "integer", ".status.readyReplicas"),
        age(),
    ];
    definition("MachineSet", "machinesets", "mcs", scalable(schema_of::<MachineSet>(), columns))
}

fn deployment() -> Value {
    let columns = vec![
        column("Ready", "integer", ".status.readyReplicas"),
        column("Desired", "integer", ".spec.replicas"),
        column("Up-to-date", "integer", ".status.updatedReplicas"),
        column("Available", "integer", ".status.availableReplicas"),
        age(),
    ];
    let version = scalable(schema_of::<MachineDeployment>(), columns);
    definition("MachineDeployment", "machinedeployments", "mcd", version)
}

fn definition(kind: &str, plural: &str, short_name: &str, version: Value) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "plural": plural,
                "singular": kind.to_lowercase(),
                "shortNames": [short_name],
            },
            "versions": [version],
        },
    })
}

fn version(schema: Value, columns: Vec<Value>) -> Value {
    json!({
        "name": VERSION,
        "served": true,
        "storage": true,
        "schema": {"openAPIV3Schema": schema},
        "additionalPrinterColumns": columns,
    })
}

fn scalable(mut schema: Value, columns: Vec<Value>) -> Value {
    schema["properties"]["spec"]["properties"]["selector"]["x-kubernetes-map-type"] =
        json!("atomic");
    let mut version = version(schema, columns);
    version["subresources"] = json!({
        "status": {},
        "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"},
    });
    version
}

fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

fn age() -> Value {
    column("Age", "date", ".metadata.creationTimestamp")
}

/// Shown only by `kubectl get -o wide`.
fn wide(mut column: Value) -> Value {
    column["priority"] = json!(1);
    column
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(leave_values_as_written));
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    schema["properties"]["apiVersion"] = json!({"type": "string", "description": API_VERSION});
    schema["properties"]["kind"] = json!({"type": "string", "description": T::schema_name()});
    schema
}

/// The API server is to add no default and keep no `null`, or equal templates would differ.
fn leave_values_as_written(schema: &mut Schema) {
    for keyword in ["default", "nullable", "title"] {
        schema.remove(keyword);
    }
}
