//! The undamaged input of each cloud driver.

use rootstock_driver_aws::Aws;
use rootstock_driver_azure::Azure;
use rootstock_driver_gcp::Gcp;
use rootstock_driver_openstack::OpenStack;
use rootstock_guest_sdk::testing::form_of;
use rootstock_guest_sdk::{Class, Driver, Method, Request};
use rootstock_tests::{arm::Arm, ec2, gce::Gce, openstack};
use serde_json::{Value, json};

const TIME: &str = "2030-01-01T00:00:00Z";

/// A driver, a sound class for it, and the replies of a cloud that holds the VM `m`.
pub trait Cloud: Driver {
    const PROVIDER_ID: &str;
    fn spec() -> Value;
    fn secret() -> Vec<(&'static str, &'static str)>;
    fn reply(request: &Request) -> String;

    /// What the host adds to a class once it has signed in.
    fn extensions() -> Vec<(String, String)> {
        Vec::new()
    }
}

impl Cloud for Aws {
    const PROVIDER_ID: &str = "aws:///eu-west-1/i-1";

    fn spec() -> Value {
        ec2::provider_spec(json!({}))
    }

    fn secret() -> Vec<(&'static str, &'static str)> {
        ec2::STATIC_KEYS.into()
    }

    fn reply(request: &Request) -> String {
        let tags = ec2::cluster_tags().into_iter().chain([("Name".into(), "m".into())]);
        let tags: String =
            tags.map(|(k, v)| format!("<item><key>{k}</key><value>{v}</value></item>")).collect();
        let instances = format!(
            "<instancesSet><item><instanceId>i-1</instanceId><tagSet>{tags}</tagSet>\
             <instanceState><name>running</name></instanceState><launchTime>{TIME}</launchTime>\
             <privateDnsName>a&amp;&#98;<![CDATA[c]]></privateDnsName><networkInterfaceSet><item>\
             <networkInterfaceId>eni-1</networkInterfaceId><sourceDestCheck>true</sourceDestCheck>\
             <attachment><deviceIndex>0</deviceIndex></attachment></item></networkInterfaceSet>\
             </item></instancesSet>"
        );
        let action = &form_of(request)["Action"];
        let content = match action.as_str() {
            "DescribeInstances" => {
                format!("<reservationSet><item>{instances}</item></reservationSet>")
            }
            "DescribeImages" => {
                "<imagesSet><item><rootDeviceName>/dev/xvda</rootDeviceName></item></imagesSet>"
                    .into()
            }
            _ => instances,
        };
        format!("<?xml version=\"1.0\"?><{action}Response>{content}</{action}Response>")
    }
}

impl Cloud for Azure {
    const PROVIDER_ID: &str = "azure:///westeurope/m";

    fn spec() -> Value {
        let mut spec = Arm::provider_spec("c");
        spec["properties"]["storageProfile"]["dataDisks"] = json!([{"name": "d", "lun": 0, "diskSizeGB": 10, "storageAccountType": "Standard_LRS"}]);
        spec
    }

    fn secret() -> Vec<(&'static str, &'static str)> {
        Arm::CREDENTIALS.into()
    }

    fn reply(request: &Request) -> String {
        let statuses = json!([{"code": "ProvisioningState/succeeded", "time": TIME}, {"code": "PowerState/running"}]);
        let vm = json!({
            "id": "/m",
            "name": "m",
            "type": "microsoft.compute/virtualmachines",
            "location": "westeurope",
            "tags": Arm::tags("c"),
            "properties": {"provisioningState": "Succeeded", "timeCreated": TIME, "instanceView": {"statuses": statuses}},
        });
        match &request.url {
            url if url.ends_with("/token") => json!({"access_token": "t", "expires_in": 3600}),
            url if url.contains("ResourceGraph") => {
                json!({"data": [vm], "resultTruncated": "false"})
            }
            _ => vm,
        }
        .to_string()
    }
}

impl Cloud for Gcp {
    const PROVIDER_ID: &str = "gce:///project/europe-west1-b/m";

    fn spec() -> Value {
        Gce::provider_spec("c")
    }

    fn secret() -> Vec<(&'static str, &'static str)> {
        vec![("serviceAccountJSON", r#"{"project_id": "project"}"#)]
    }

    fn reply(request: &Request) -> String {
        let window = json!({"type": "SCHEDULED", "windowStartTime": TIME, "windowEndTime": TIME});
        let vm = json!({
            "id": "1",
            "name": "m",
            "status": "TERMINATED",
            "creationTimestamp": TIME,
            "lastStartTimestamp": TIME,
            "tags": {"items": Gce::tags("c")},
            "machineType": "zones/z/machineTypes/n2-standard-2",
            "scheduling": {"preemptible": true, "onHostMaintenance": "TERMINATE"},
            "resourceStatus": {"upcomingMaintenance": window},
            "disks": [{"source": "zones/z/disks/m", "diskSizeGb": "50"}],
            "networkInterfaces": [{"networkIP": "10.0.0.1", "subnetwork": "subnetworks/nodes"}],
        });
        let disk = json!({"name": "m", "creationTimestamp": TIME, "users": ["instances/m"]});
        let operation = json!({
            "name": "o",
            "status": "DONE",
            "operationType": "insert",
            "targetId": "1",
            "insertTime": TIME,
        });
        let page = |item| json!({"kind": "compute#someList", "items": [item]});
        match path_of(request)[..] {
            _ if request.method != Method::Get => operation,
            [.., "instances"] => page(vm),
            [.., "disks"] => page(disk),
            [.., "operations"] => page(operation),
            [.., "disks", _] => disk,
            [.., "operations", _] => operation,
            _ => vm,
        }
        .to_string()
    }
}

impl Cloud for OpenStack {
    const PROVIDER_ID: &str = "openstack:///region/00000000-0000-4000-8000-000000000001";

    fn spec() -> Value {
        let mut spec = openstack::OpenStack::provider_spec("c");
        spec["spec"]["rootDiskSize"] = 20.into();
        spec["spec"]["rootDiskType"] = "fast".into();
        spec
    }

    fn secret() -> Vec<(&'static str, &'static str)> {
        vec![("authURL", "https://identity.invalid/v3")]
    }

    fn extensions() -> Vec<(String, String)> {
        let services = ["compute", "network", "image", "volumev3"].into_iter();
        let catalog: Value = services.map(|it| (it, format!("https://{it}.invalid/v2"))).collect();
        vec![("catalog".into(), catalog.to_string())]
    }

    fn reply(request: &Request) -> String {
        let (id, spec) = (Self::PROVIDER_ID.rsplit('/').next(), &Self::spec()["spec"]);
        let server = json!({
            "id": id,
            "name": "m",
            "status": "ACTIVE",
            "created": TIME,
            "metadata": spec["tags"],
            "flavor": {"id": "f"},
            "addresses": {"nodes": [{"addr": "10.0.0.1", "OS-EXT-IPS:type": "fixed"}]},
            "os-extended-volumes:volumes_attached": [{"id": "v"}],
        });
        let port = json!({
            "id": "p",
            "name": "m",
            "device_id": id,
            "network_id": spec["networkID"],
            "tags": Vec::from_iter(spec["tags"].as_object().unwrap().keys()),
            "allowed_address_pairs": [{"ip_address": "fd00::/56"}],
            "revision_number": 1,
            "created_at": TIME,
        });
        let volume = json!({
            "id": "v",
            "name": "m",
            "status": "in-use",
            "metadata": spec["tags"],
            "attachments": [{"server_id": id}],
            "created_at": "2030-01-01T00:00:00.000000",
        });
        let named = |field: &str| json!([{"id": "f", "name": spec.pointer(field)}]);
        match path_of(request)[..] {
            [.., "servers", "detail"] => json!({"servers": [server]}),
            [.., "volumes", "detail"] => json!({"volumes": [volume]}),
            [.., "flavors", "detail"] => json!({"flavors": named("/flavorName")}),
            [.., "images"] => json!({"images": named("/imageName")}),
            [.., "security-groups"] => json!({"security_groups": named("/securityGroups/0")}),
            [.., "attachments"] => json!({"attachments": [{"volume_id": "v", "instance": id}]}),
            [.., "ports"] if request.method == Method::Get => json!({"ports": [port]}),
            _ => json!({"server": server, "port": port, "volume": volume}),
        }
        .to_string()
    }
}

fn path_of(request: &Request) -> Vec<&str> {
    request.url.split('?').next().unwrap_or_default().split('/').collect()
}

pub fn class<C: Cloud>(spec: &Value) -> Class {
    let mut class = Class::new("c", spec).with_secret("userData", "boot");
    class.extensions.extend(C::extensions());
    C::secret().into_iter().fold(class, |class, (key, value)| class.with_secret(key, value))
}
