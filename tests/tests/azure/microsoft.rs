//! Keeps the simulator and the driver honest with Microsoft's SDK for Python.

use std::process::Command;

use rootstock_tests::arm::{self, Arm, Call, Kind, no_capacity};
use rootstock_tests::harness::{Output, Scratch, Value, json, repository, run, tool};

use crate::account::{Account, with_data_disks};

async fn sdk(check: &str, input: &Value) -> Output {
    let folder = Scratch::new().unwrap();
    let mut command = Command::new(tool("componentize-py").with_file_name("python"));
    command.env_clear().arg(repository("tests/tests/azure/microsoft.py")).arg(check);
    command.arg(folder.write("input.json", input.to_string()).unwrap());
    run(command).await
}

/// Classes that between them set every field.
fn classes() -> Vec<Value> {
    let id = |kind: &str| format!("/subscriptions/s/resourceGroups/g/providers/p/{kind}/name");
    let images = [
        (json!({"urn": "sap:gardenlinux:greatest:1.0.0"}), "zone", json!(3)),
        (json!({"id": id("images")}), "availabilitySet", json!({"id": id("availabilitySets")})),
        (
            json!({"sharedGalleryImageID": "/s"}),
            "virtualMachineScaleSet",
            json!({"id": id("sets")}),
        ),
        (
            json!({"communityGalleryImageID": "/c"}),
            "machineSet",
            json!({"id": id("sets"), "kind": "vmo"}),
        ),
    ];
    let class = |(image, placement, value): (Value, &str, Value)| {
        let mut spec = with_data_disks(Arm::provider_spec("all"));
        let properties = &mut spec["properties"];
        properties["zone"] = Value::Null;
        properties[placement] = value;
        properties["identityID"] = json!(id("userAssignedIdentities"));
        properties["networkProfile"] = json!({"acceleratedNetworking": true});
        properties["diagnosticsProfile"] =
            json!({"enabled": true, "storageURI": "https://logs.invalid"});
        properties["capacityReservation"] =
            json!({"capacityReservationGroupID": id("capacityReservationGroups")});
        properties["securityProfile"] = json!({
            "securityType": "ConfidentialVM",
            "uefiSettings": {"secureBootEnabled": true, "vtpmEnabled": true},
        });
        let storage = &mut properties["storageProfile"];
        storage["dataDisks"][1]["imageRef"] = image.clone();
        storage["imageReference"] = image;
        storage["diskControllerType"] = json!("NVMe");
        storage["osDisk"]["caching"] = json!("ReadWrite");
        storage["osDisk"]["managedDisk"] = json!({
            "storageAccountType": "Premium_LRS",
            "securityProfile": {"securityEncryptionType": "NonPersistedTPM"},
        });
        spec
    };
    images.map(class).into()
}

#[tokio::test]
async fn the_models_know_every_field_that_the_driver_sends() {
    let mut documents = Vec::new();
    for spec in classes() {
        let mut account = Account::new().await;
        account.spec = spec;
        account.create().await.unwrap();
        for kind in Kind::ALL {
            let body = &account.arm.requests(Call::Put(kind))[0].body;
            documents.push(json!([format!("{kind:?}"), body]));
        }
    }
    let wrong = json!({"properties": {"evictionPolicy": "Never", "osProfile": {"computername": "a", "adminUsername": 1}, "vmId": "a"}});
    documents.push(json!(["Vm", wrong]));

    let complaints = sdk("models", &json!(documents)).await.success();
    let expected = [
        "12.properties.evictionPolicy: 'Never' does not fit",
        "12.properties.osProfile.adminUsername: 1 does not fit",
        "12.properties.osProfile.computername: unknown field",
        "12.properties.vmId: read-only",
    ];
    assert_eq!(complaints.lines().collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn the_clients_work_against_the_simulator() {
    let mut account = Account::with_data_disks().await;
    account.create().await.unwrap();
    let [vm, nic, disk] =
        Kind::ALL.map(|kind| account.arm.requests(Call::Put(kind)).remove(0).body);

    let arm = Arm::start(None).await;
    arm.configure(|settings| settings.location_polling = true);
    arm.fail_later(Call::Put(Kind::Vm), 2, no_capacity());
    let secret: Value = Arm::CREDENTIALS.into_iter().collect();
    let input = json!({"url": arm.url(), "group": arm::GROUP, "secret": secret, "vm": vm, "nic": nic, "disk": disk});
    sdk("clients", &input).await.success();
    assert_eq!(arm.launches(), ["vm", "vm"]);
    assert_eq!(arm.names(), [""; 0]);
}
