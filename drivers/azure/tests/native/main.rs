//! The driver against scripted HTTP. `tests/tests/azure` runs it against a simulator.

mod budget;
mod errors;
mod requests;
mod states;
mod validation;

use rootstock_driver_azure::Azure;
use rootstock_guest_sdk::{
    Access, Class, CreateStep, Driver, Launch, Machine, Method, Request, Response, Result,
    testing::TestHost,
};
use serde_json::{Value, json};

const GROUP: &str = "/subscriptions/sub/resourceGroups/rg/providers";

fn spec() -> Value {
    json!({
        "location": "westeurope",
        "resourceGroup": "rg",
        "subnetInfo": {"vnetName": "vnet", "subnetName": "nodes"},
        "tags": {"kubernetes.io-cluster-c": "1", "kubernetes.io-role-node": ""},
        "properties": {
            "zone": 2,
            "hardwareProfile": {"vmSize": "Standard_D2"},
            "osProfile": {
                "adminUsername": "core",
                "linuxConfiguration": {"ssh": {"publicKeys": {"keyData": "ssh-rsa KEY"}}},
            },
            "storageProfile": {
                "imageReference": {"id": "image-id"},
                "osDisk": {"createOption": "FromImage", "diskSizeGB": 50},
            },
        },
    })
}

/// [`spec`] with values set at dotted paths.
fn spec_with(changes: &[(&str, Value)]) -> Value {
    let mut spec = spec();
    for (path, value) in changes {
        *path.split('.').fold(&mut spec, |object, key| &mut object[key]) = value.clone();
    }
    spec
}

fn class(spec: &Value) -> Class {
    Class::new("class", spec)
        .with_secret("subscriptionID", "sub")
        .with_secret("tenantID", "tenant")
        .with_secret("clientID", "client")
        .with_secret("clientSecret", "hush")
        .with_secret("userData", "boot")
}

fn refusal(status: u16, code: &str, message: &str) -> Response {
    Response::new(status, json!({"error": {"code": code, "message": message}}))
}

/// An Azure in which nothing exists and every PUT succeeds at once, unless `special` answers.
fn azure(mut special: impl FnMut(&Request) -> Option<Response> + 'static) -> TestHost {
    let host = TestHost::new();
    host.serve(move |request| Ok(special(request).unwrap_or_else(|| usual_answer(request))));
    host
}

fn usual_answer(request: &Request) -> Response {
    let body = match request.method {
        Method::Get if request.url.contains("/vmimage/") => json!({
            "id": "resolved-id",
            "properties": {"plan": {"publisher": "pp", "product": "po", "name": "pn"}},
        }),
        Method::Get if request.url.contains("/agreements/") => {
            json!({"properties": {"accepted": false, "signature": "s"}})
        }
        Method::Put => json!({"properties": {"provisioningState": "Succeeded"}}),
        Method::Post => json!({"data": []}),
        _ => return refusal(404, "ResourceNotFound", "not there"),
    };
    Response::new(200, body)
}

/// Answers requests of this method whose URL holds `part`.
fn azure_answering(method: Method, part: &'static str, response: Response) -> TestHost {
    azure(move |it| (it.method == method && it.url.contains(part)).then(|| response.clone()))
}

fn create(host: &TestHost, class: &Class) -> Result<CreateStep> {
    Azure::create(&host.context(), class, &Machine::new("vm"), &Launch::new("boot"))
}

fn sent(host: &TestHost, method: Method, part: &str) -> Vec<Request> {
    let fits = |request: &Request| request.method == method && request.url.contains(part);
    host.requests().into_iter().filter(fits).collect()
}
