use rootstock_guest_sdk::Validation;

use super::*;

fn validate(class: &Class) -> Validation {
    Azure::validate(&TestHost::new().context(), class)
}

fn error_paths(class: &Class) -> Vec<String> {
    validate(class).errors.into_iter().map(|problem| problem.path).collect()
}

#[test]
fn each_broken_rule_is_one_error_at_its_path() {
    let disk = json!({"diskSizeGB": 1, "storageAccountType": "A"});
    let disk_with = |key: &str, value: Value| {
        let mut disk = disk.clone();
        disk[key] = value;
        json!([disk])
    };
    let disks = "properties.storageProfile.dataDisks";
    #[rustfmt::skip]
    let cases = [
        ("location", json!(" "), ""),
        ("resourceGroup", Value::Null, ""),
        ("subnetInfo.vnetName", json!("a/subnets/b"), ""),
        ("subnetInfo.subnetName", json!(7), ""),
        ("tags", json!({"kubernetes.io-cluster-c": "1"}), ""),
        ("tags", json!({"kubernetes.io-role-node": "1"}), ""),
        ("cloudConfiguration", json!({}), ".name"),
        ("cloudConfiguration.name", json!("azurepublic"), ""),
        ("properties.zone", Value::Null, ""),
        ("properties.securityProfile.uefiSettings.secureBootEnable", json!(true), ""),
        ("properties.hardwareProfile.vmSize", json!(""), ""),
        ("properties.osProfile.adminUsername", json!(""), ""),
        ("properties.osProfile.linuxConfiguration.ssh.publicKeys", json!([]), ""),
        ("properties.securityProfile.securityType", json!("Other"), ""),
        ("properties.capacityReservation.capacityReservationGroupID", json!("/subscriptions/s/disks/d"), ""),
        ("properties.machineSet", json!({"id": "set", "kind": "other"}), ".kind"),
        ("properties.storageProfile.imageReference", json!({}), ""),
        ("properties.storageProfile.imageReference", json!({"id": "i", "urn": "p:o:s:v"}), ""),
        ("properties.storageProfile.imageReference", json!({"urn": "p:o: :v"}), ".urn"),
        ("properties.storageProfile.diskControllerType", json!("IDE"), ""),
        ("properties.storageProfile.osDisk.createOption", Value::Null, ""),
        ("properties.storageProfile.osDisk.diskSizeGB", json!(0), ""),
        ("properties.storageProfile.osDisk.managedDisk.securityProfile.securityEncryptionType", json!("x"), ""),
        (disks, json!([disk, disk]), "[1].lun"),
        (disks, disk_with("lun", json!(-1)), "[0].lun"),
        (disks, disk_with("diskSizeGB", json!(0)), "[0].diskSizeGB"),
        (disks, disk_with("storageAccountType", json!("")), "[0].storageAccountType"),
        (disks, disk_with("imageRef", json!({})), "[0].imageRef"),
    ];
    assert_eq!(error_paths(&class(&spec())), [""; 0]);
    for (path, value, rest) in cases {
        assert_eq!(
            error_paths(&class(&spec_with(&[(path, value)]))),
            [format!("providerSpec.{path}{rest}")]
        );
    }
    let two_placements = spec_with(&[("properties.availabilitySet.id", json!("set"))]);
    assert_eq!(error_paths(&class(&two_placements)), ["providerSpec.properties.zone"]);
}

#[test]
fn the_secret_needs_its_subscription_and_user_data() {
    for key in ["subscriptionID", "userData"] {
        assert_eq!(error_paths(&class(&spec()).with_secret(key, " ")), [format!("secret.{key}")]);
    }
}

#[test]
fn unknown_and_idle_fields_are_only_warned_of() {
    let found = validate(&class(&spec_with(&[
        ("properties.zones", json!(1)),
        ("properties.osProfile.adminPassword", json!("p")),
    ])));
    let warnings: Vec<String> = found.warnings.iter().map(ToString::to_string).collect();
    assert!(found.errors.is_empty());
    assert!(
        warnings[0].contains("did you mean zone?")
            && warnings[1].contains("adminPassword: does nothing"),
        "{warnings:?}"
    );
}

#[test]
fn classes_share_a_listing_only_if_it_would_be_the_same() {
    let scope = |change: (&str, Value)| validate(&class(&spec_with(&[change]))).list_scope;
    let usual = validate(&class(&spec())).list_scope;
    assert_eq!(scope(("properties.hardwareProfile.vmSize", json!("other"))), usual);
    assert_eq!(scope(("tags.pool", json!("other"))), usual);
    for change in [
        ("resourceGroup", json!("other")),
        ("location", json!("other")),
        ("cloudConfiguration.name", json!("AzureChina")),
        ("tags", json!({"kubernetes.io-cluster-d": "1", "kubernetes.io-role-node": "1"})),
        ("properties.storageProfile.dataDisks", json!([{"lun": 1}])),
    ] {
        assert_ne!(scope(change), usual);
    }
    let elsewhere = validate(&class(&spec()).with_secret("subscriptionID", "other"));
    assert_ne!(elsewhere.list_scope, usual);
    assert_ne!(elsewhere.throttle_scope, validate(&class(&spec())).throttle_scope);
}

#[test]
fn all_but_a_launch_works_with_a_class_that_is_otherwise_wrong() {
    let spec = spec_with(&[("properties", json!("wrong")), ("subnetInfo", json!(7))]);
    let (host, class) = (azure(|_| None), class(&spec).with_secret("userData", ""));
    assert!(Azure::status(&host.context(), &class, &Machine::new("vm")).is_ok());
    assert!(Azure::delete(&host.context(), &class, &Machine::new("vm")).is_ok());
    assert!(Azure::list(&host.context(), &class).is_ok());
    assert!(create(&host, &class).is_err());
}
