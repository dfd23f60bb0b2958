use rootstock_guest_sdk::{Code, Operation, testing::json_of};

use super::*;

fn launched(spec: &Value) -> TestHost {
    let host = azure(|_| None);
    create(&host, &class(spec)).unwrap();
    host
}

fn body(host: &TestHost, part: &str) -> Value {
    json_of(&sent(host, Method::Put, part)[0])
}

#[test]
fn a_small_class_sends_no_empty_value() {
    let host = launched(&spec_with(&[("properties.identityID", json!("  "))]));
    let expected = json!({
        "location": "westeurope",
        "zones": ["2"],
        "tags": spec()["tags"],
        "properties": {
            "hardwareProfile": {"vmSize": "Standard_D2"},
            "networkProfile": {"networkInterfaces": [{
                "id": format!("{GROUP}/Microsoft.Network/networkInterfaces/vm-nic"),
                "properties": {"primary": true, "deleteOption": "Delete"},
            }]},
            "osProfile": {
                "computerName": "vm",
                "adminUsername": "core",
                "customData": "Ym9vdA==",
                "linuxConfiguration": {
                    "disablePasswordAuthentication": false,
                    "ssh": {"publicKeys": [{"keyData": "ssh-rsa KEY"}]},
                },
            },
            "storageProfile": {
                "imageReference": {"id": "image-id"},
                "osDisk": {
                    "name": "vm-os-disk",
                    "createOption": "FromImage",
                    "deleteOption": "Delete",
                    "diskSizeGB": 50,
                },
            },
        },
    });
    assert_eq!(body(&host, "/virtualMachines/vm?api-version=2023-09-01"), expected);
    assert_eq!(sent(&host, Method::Put, "/virtualMachines/")[0].header("if-none-match"), Some("*"));
}

#[test]
fn each_optional_field_reaches_the_vm() {
    let reservation = "/subscriptions/s/resourceGroups/g/providers/x/CapacityReservationGroups/r";
    let encryption = json!({"securityProfile": {"securityEncryptionType": "NonPersistedTPM"}});
    let set = |kind: &str| json!({"id": "set", "Kind": kind});
    #[rustfmt::skip]
    let cases = [
        ("identityID", json!("/id"), "/identity", json!({"type": "UserAssigned", "userAssignedIdentities": {"/id": {}}})),
        ("availabilitySet.id", json!("set"), "availabilitySet/id", json!("set")),
        ("virtualMachineScaleSet.id", json!("set"), "virtualMachineScaleSet/id", json!("set")),
        ("machineSet", set("availabilityset"), "availabilitySet/id", json!("set")),
        ("machineSet", set("vmo"), "virtualMachineScaleSet/id", json!("set")),
        ("storageProfile.imageReference", json!({"communityGalleryImageID": "c"}), "storageProfile/imageReference", json!({"communityGalleryImageId": "c"})),
        ("storageProfile.imageReference", json!({"sharedGalleryImageID": "s"}), "storageProfile/imageReference", json!({"sharedGalleryImageId": "s"})),
        ("storageProfile.imageReference", json!({"urn": "p:o:s:v"}), "storageProfile/imageReference", json!({"publisher": "p", "offer": "o", "sku": "s", "version": "v"})),
        ("storageProfile.imageReference", json!({"urn": "p:o:s:v"}), "/plan", json!({"publisher": "pp", "product": "po", "name": "pn"})),
        ("storageProfile.diskControllerType", json!("NVMe"), "storageProfile/diskControllerType", json!("NVMe")),
        ("storageProfile.osDisk.caching", json!("ReadOnly"), "storageProfile/osDisk/caching", json!("ReadOnly")),
        ("storageProfile.osDisk.managedDisk.storageAccountType", json!("Premium_LRS"), "storageProfile/osDisk/managedDisk/storageAccountType", json!("Premium_LRS")),
        ("storageProfile.osDisk.managedDisk", encryption.clone(), "storageProfile/osDisk/managedDisk", encryption),
        ("osProfile.linuxConfiguration.disablePasswordAuthentication", json!(true), "osProfile/linuxConfiguration/disablePasswordAuthentication", json!(true)),
        ("osProfile.linuxConfiguration.ssh.publicKeys.path", json!("/k"), "osProfile/linuxConfiguration/ssh/publicKeys/0/path", json!("/k")),
        ("diagnosticsProfile", json!({}), "diagnosticsProfile/bootDiagnostics", json!({"enabled": false})),
        ("diagnosticsProfile", json!({"enabled": true, "storageURI": "u"}), "diagnosticsProfile/bootDiagnostics", json!({"enabled": true, "storageUri": "u"})),
        ("securityProfile.securityType", json!("TrustedLaunch"), "securityProfile", json!({"securityType": "TrustedLaunch"})),
        ("securityProfile.uefiSettings", json!({"secureBootEnabled": false, "vtpmEnabled": true}), "securityProfile/uefiSettings", json!({"secureBootEnabled": false, "vTpmEnabled": true})),
        ("capacityReservation.capacityReservationGroupID", json!(reservation), "capacityReservation/capacityReservationGroup/id", json!(reservation)),
    ];
    for (field, value, place, expected) in cases {
        let zone = if place.ends_with("Set/id") { Value::Null } else { json!(1) };
        let spec = spec_with(&[
            (&format!("properties.{field}"), value),
            ("properties.zone", zone.clone()),
        ]);
        let vm = body(&launched(&spec), "/virtualMachines/");
        let pointer =
            if place.starts_with('/') { place.into() } else { format!("/properties/{place}") };
        assert_eq!(vm.pointer(&pointer), Some(&expected), "{field}");
        assert_eq!(vm["zones"].is_null(), zone.is_null(), "{field}");
    }
}

#[test]
fn fields_that_do_nothing_are_never_sent() {
    let host = launched(&spec_with(&[
        ("properties.osProfile.computerName", json!("IDLE")),
        ("properties.osProfile.adminPassword", json!("IDLE")),
        ("properties.osProfile.customData", json!("IDLE")),
        ("properties.storageProfile.osDisk.name", json!("IDLE")),
        ("properties.storageProfile.osDisk.managedDisk.id", json!("IDLE")),
        ("properties.networkProfile.networkInterfaces.id", json!("IDLE")),
    ]));
    assert_eq!(body(&host, "/virtualMachines/"), body(&launched(&spec()), "/virtualMachines/"));
}

#[test]
fn the_nic_names_the_subnet_without_looking_it_up() {
    let host = launched(&spec_with(&[
        ("subnetInfo.vnetResourceGroup", json!("net")),
        ("properties.networkProfile.acceleratedNetworking", json!(true)),
    ]));
    let subnet = "/subscriptions/sub/resourceGroups/net/providers/Microsoft.Network/virtualNetworks/vnet/subnets/nodes";
    let configuration = json!({"privateIPAllocationMethod": "Dynamic", "subnet": {"id": subnet}});
    let expected = json!({
        "location": "westeurope",
        "tags": spec()["tags"],
        "properties": {
            "enableAcceleratedNetworking": true,
            "enableIPForwarding": true,
            "nicType": "Standard",
            "ipConfigurations": [{"name": "vm-nic", "properties": configuration}],
        },
    });
    assert_eq!(body(&host, "/networkInterfaces/vm-nic?api-version=2023-05-01"), expected);
    assert!(sent(&host, Method::Get, "subnets").is_empty());
}

#[test]
fn data_disks_are_empty_or_made_first_from_each_kind_of_image() {
    let in_gallery =
        json!({"id": format!("{GROUP}/Microsoft.Compute/galleries/g/images/i/versions/1.0.0")});
    let cases = [
        (in_gallery.clone(), "galleryImageReference", in_gallery),
        (json!({"id": "i"}), "imageReference", json!({"id": "i"})),
        (json!({"urn": "p:o:s:v"}), "imageReference", json!({"id": "resolved-id"})),
        (
            json!({"sharedGalleryImageID": "s"}),
            "galleryImageReference",
            json!({"sharedGalleryImageId": "s"}),
        ),
        (
            json!({"communityGalleryImageID": "c"}),
            "galleryImageReference",
            json!({"communityGalleryImageId": "c"}),
        ),
    ];
    for (image, key, source) in cases {
        let disks = json!([
            {"diskSizeGB": 10, "storageAccountType": "A"},
            {"name": "etcd", "lun": 3, "diskSizeGB": 20, "storageAccountType": "B", "caching": "ReadOnly", "imageRef": image},
        ]);
        let host = launched(&spec_with(&[("properties.storageProfile.dataDisks", disks)]));
        let creation = json!({"createOption": "FromImage", key: source});
        let disk = json!({
            "location": "westeurope",
            "zones": ["2"],
            "tags": spec()["tags"],
            "sku": {"name": "B"},
            "properties": {"diskSizeGB": 20, "osType": "Linux", "creationData": creation},
        });
        assert_eq!(body(&host, "/disks/vm-etcd-3-data-disk?api-version=2023-04-02"), disk);
        let id = format!("{GROUP}/Microsoft.Compute/disks/vm-etcd-3-data-disk");
        let attached = json!([
            {"name": "vm-0-data-disk", "lun": 0, "createOption": "Empty", "deleteOption": "Delete",
             "diskSizeGB": 10, "caching": "None", "managedDisk": {"storageAccountType": "A"}},
            {"name": "vm-etcd-3-data-disk", "lun": 3, "createOption": "Attach", "deleteOption": "Delete",
             "diskSizeGB": 20, "caching": "ReadOnly", "managedDisk": {"id": id, "storageAccountType": "B"}},
        ]);
        assert_eq!(
            body(&host, "/virtualMachines/")["properties"]["storageProfile"]["dataDisks"],
            attached
        );
    }
}

#[test]
fn terms_are_accepted_once_and_logged_unless_skipped() {
    let path = "properties.storageProfile.imageReference";
    let spec = spec_with(&[(path, json!({"urn": "p:o:s:v"}))]);
    let host = launched(&spec);
    create(&host, &class(&spec)).unwrap();
    let terms = "/publishers/pp/offers/po/plans/pn/agreements/current";
    assert_eq!(body(&host, terms), json!({"properties": {"accepted": true, "signature": "s"}}));
    for (method, part) in [(Method::Put, terms), (Method::Get, "/vmimage/")] {
        assert_eq!(sent(&host, method, part).len(), 1, "{part}");
    }
    assert!(host.logs()[0].1.contains("pp:po:pn"));

    let host = launched(&spec_with(&[(
        path,
        json!({"urn": "p:o:s:v", "skipMarketplaceAgreement": true}),
    )]));
    assert!(sent(&host, Method::Get, "/publishers/").is_empty());
    assert!(body(&host, "/virtualMachines/")["plan"].is_null());
}

#[test]
fn each_cloud_has_its_own_hosts_and_scope() {
    #[rustfmt::skip]
    let clouds = [
        ("AzurePublic", "login.microsoftonline.com", "management.azure.com", "management.azure.com"),
        ("AzureChina", "login.chinacloudapi.cn", "management.chinacloudapi.cn", "management.chinacloudapi.cn"),
        ("AzureGovernment", "login.microsoftonline.us", "management.usgovcloudapi.net", "management.core.usgovcloudapi.net"),
    ];
    let host = azure(|_| None);
    for (name, login, manager, scope) in clouds {
        let before = host.requests().len();
        create(&host, &class(&spec_with(&[("cloudConfiguration.name", json!(name))]))).unwrap();
        let requests = &host.requests()[before..];
        assert!(requests.iter().all(|it| it.url.starts_with(&format!("https://{manager}/"))));
        let access: Access = serde_json::from_str(&Azure::describe().access).unwrap();
        let api = access.apis.iter().find(|api| api.name == name).unwrap();
        let declared =
            [login, manager, &format!("{scope}/.default")].map(|it| format!("https://{it}"));
        assert_eq!([&api.login, &api.url, &api.scope], declared.each_ref());
        let asked = Azure::describe().hosts;
        assert!([login, manager].iter().all(|it| asked.contains(&format!("https://{it}"))));
    }
}

#[test]
fn text_stays_text_in_urls_and_queries() {
    let text = "a'b\\c?d#e&f=g %2F ü\n";
    let escaped = "a%27b%5Cc%3Fd%23e%26f%3Dg%20%252F%20%C3%BC%0A";
    let spec = spec_with(&[
        ("resourceGroup", json!(text)),
        ("location", json!(text)),
        ("tags.odd", json!(text)),
        ("properties.storageProfile.imageReference", json!({"urn": format!("{text}:o/x:s:v")})),
    ]);
    let class = class(&spec);
    let host = azure(|_| None);
    create(&host, &class).unwrap();
    Azure::list(&host.context(), &class).unwrap();

    assert_eq!(sent(&host, Method::Put, &format!("/resourceGroups/{escaped}/providers/")).len(), 2);
    let image =
        format!("/locations/{escaped}/publishers/{escaped}/artifacttypes/vmimage/offers/o%2Fx/");
    assert_eq!(sent(&host, Method::Get, &image).len(), 1);
    assert_eq!(body(&host, "/virtualMachines/")["tags"]["odd"], text);
    let query = json_of(&sent(&host, Method::Post, "ResourceGraph")[0]);
    assert!(query["query"].as_str().unwrap().contains(r"=~ 'a\'b\\c?d#e&f=g %2F ü\n' |"));
}

#[test]
fn the_token_never_follows_an_operation_to_another_host() {
    for url in [
        "https://other.example/op",
        "https://management.azure.com.other.example/op",
        "https://management.azure.com:443@other.example/",
    ] {
        let accepted = Response::new(201, "{}").with_header("Azure-AsyncOperation", url);
        let host = azure_answering(Method::Put, "/virtualMachines/", accepted);
        let step = create(&host, &class(&spec())).unwrap();
        let machine = Machine::new("vm").with_state(Operation::Create, step.state);
        Azure::create(&host.context(), &class(&spec()), &machine, &Launch::new("")).unwrap();
        assert!(sent(&host, Method::Get, "other.example").is_empty());
    }
}

#[test]
fn what_azure_cannot_take_is_refused_before_anything_is_made() {
    let disk = json!([{"name": "d".repeat(70), "diskSizeGB": 1, "storageAccountType": "A"}]);
    let cases = [
        (spec(), "vm".to_owned(), vec![b'x'; 65_536], "65535"),
        (spec(), "vm".to_owned(), b" \n".to_vec(), "userData: is required"),
        (spec(), "v".repeat(65), b"boot".to_vec(), "allows 64"),
        (
            spec_with(&[("properties.storageProfile.dataDisks", disk)]),
            "vm".into(),
            b"boot".to_vec(),
            "allows 80",
        ),
    ];
    for (spec, name, user_data, words) in cases {
        let host = azure(|_| None);
        let launch = Launch::new(user_data).known_absent();
        let error = Azure::create(&host.context(), &class(&spec), &Machine::new(name), &launch)
            .unwrap_err();
        assert!(error.code == Code::InvalidArgument && error.message.contains(words), "{error}");
        assert!(error.nothing_done && host.requests().is_empty());
    }
}

#[test]
fn volumes_are_named_as_nodes_name_them() {
    let id = |spec: Value| Azure::volume_id(&Class::default(), &spec);
    assert_eq!(id(json!({"azureDisk": {"diskName": "d"}})).unwrap(), "d");
    assert_eq!(
        id(json!({"csi": {"driver": "disk.csi.azure.com", "volumeHandle": "h"}})).unwrap(),
        "h"
    );
    assert_eq!(id(json!({"csi": {"driver": "disk.csi.azure.com", "volumeHandle": " "}})), None);
    assert_eq!(id(json!({"csi": {"driver": "file.csi.azure.com", "volumeHandle": "h"}})), None);
}

#[test]
fn the_stored_fingerprint_of_a_request_is_its_fnv_1a() {
    let host = azure(|_| None);
    let state = create(&host, &class(&spec())).unwrap().state.unwrap();
    let body = sent(&host, Method::Put, "/networkInterfaces/").remove(0).body;
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = body.into_iter().fold(0xcbf2_9ce4_8422_2325, mix);
    assert_eq!(state.parse::<Value>().unwrap()["made"]["vm-nic"], format!("{hash:016x}"));
}
