//! What becomes of each field of a class, and of each mistake in one.

use rootstock_tests::gce::Gce;
use rootstock_tests::harness::{Value, json};

use crate::subject::*;

/// Sets every field.
pub fn whole_class() -> Value {
    json!({
        "region": "europe-west1",
        "zone": "europe-west1-b",
        "machineType": "n1-standard-8",
        "minCpuPlatform": "Intel Skylake",
        "description": "a \"quoted\" & ünusual\ntext",
        "canIpForward": true,
        "deletionProtection": true,
        "labels": {"team": "blue", "empty": "", "größe": "groß"},
        "tags": Gce::tags(CLUSTER),
        "metadata": [{"key": "ssh-keys", "value": "a:b\nc:d"}, {"key": "empty", "value": ""}, {"key": "bare"}],
        "disks": [
            {
                "type": "hyperdisk-balanced", "interface": "NVME", "boot": true, "sizeGb": 50,
                "image": "projects/images/global/images/family/linux",
                "provisionedIops": 3000, "provisionedThroughput": 140,
                "storagePool": "zones/europe-west1-b/storagePools/pool", "labels": {"disk": "boot"},
                "encryption": {"kmsKeyName": " keys/one\n", "kmsKeyServiceAccount": " kms@example.test "},
            },
            {"type": "pd-ssd", "autoDelete": false, "sizeGb": 3_000_000_000u64, "labels": {"disk": "kept"}},
            {"type": "SCRATCH", "interface": "SCSI", "sizeGb": 20, "labels": {"disk": "local"}},
        ],
        "networkInterfaces": [
            {
                "network": "vpc", "subnetwork": "nodes", "disableExternalIP": true, "stackType": "IPV4_IPV6",
                "ipv6accessType": "EXTERNAL", "useAliasIPs": true, "ipCidrRange": "/24",
                "subnetworkRangeName": "ipv4-pod-cidr",
            },
            {"network": "second"},
        ],
        "scheduling": {"onHostMaintenance": "TERMINATE", "automaticRestart": false, "preemptible": true},
        "serviceAccounts": [{"email": "nodes@example.test", "scopes": ["a", "b"]}],
        "gpu": {"acceleratorType": "nvidia-tesla-t4", "count": 2},
        "shieldedInstanceConfiguration": {"secureBoot": true, "vtpm": false, "integrityMonitoring": false},
        "advancedMachineFeatures": {"enableNestedVirtualization": true},
    })
}

pub async fn request_of(subject: &mut Subject) -> Value {
    subject.create().await.unwrap();
    subject.gce.requests("instances.insert").pop().unwrap().body
}

#[tokio::test]
async fn each_field_arrives_in_the_request() {
    let mut subject = Subject::new().await;
    subject.spec = whole_class();
    subject.set_secret("userData", Some("\u{feff}#cloud-config\nhostname: ü\n"));
    let expected = json!({
        "name": "vm",
        "machineType": "zones/europe-west1-b/machineTypes/n1-standard-8",
        "minCpuPlatform": "Intel Skylake",
        "description": "a \"quoted\" & ünusual\ntext",
        "canIpForward": true,
        "deletionProtection": true,
        "labels": {"team": "blue", "empty": "", "größe": "groß", "rootstock-dev-cluster": MARK},
        "tags": {"items": ["garden", "kubernetes-io-cluster-garden", "kubernetes-io-role-node"]},
        "metadata": {"items": [
            {"key": "user-data", "value": "#cloud-config\nhostname: ü\n"},
            {"key": "ssh-keys", "value": "a:b\nc:d"},
            {"key": "empty", "value": ""},
            {"key": "bare"},
        ]},
        "disks": [
            {
                "type": "PERSISTENT", "interface": "NVME", "boot": true, "autoDelete": true,
                "diskEncryptionKey": {"kmsKeyName": "keys/one", "kmsKeyServiceAccount": "kms@example.test"},
                "initializeParams": {
                    "diskType": "zones/europe-west1-b/diskTypes/hyperdisk-balanced",
                    "sourceImage": "projects/images/global/images/family/linux",
                    "diskSizeGb": "50", "provisionedIops": "3000", "provisionedThroughput": "140",
                    "storagePool": "zones/europe-west1-b/storagePools/pool",
                    // Disks keep this digest, so it must never change.
                    "labels": {"disk": "boot", "rootstock-dev-cluster": MARK, "rootstock-dev-vm": "vm", "rootstock-dev-owner": "793ed88a6382016e"},
                },
            },
            {
                "type": "PERSISTENT", "autoDelete": false,
                "initializeParams": {
                    "diskType": "zones/europe-west1-b/diskTypes/pd-ssd", "diskSizeGb": "3000000000",
                    "labels": {"disk": "kept"},
                },
            },
            {
                "type": "SCRATCH", "interface": "SCSI", "autoDelete": true,
                "initializeParams": {"diskType": "zones/europe-west1-b/diskTypes/local-ssd"},
            },
        ],
        "networkInterfaces": [
            {
                "network": "projects/garden-test/global/networks/vpc",
                "subnetwork": "regions/europe-west1/subnetworks/nodes",
                "stackType": "IPV4_IPV6", "ipv6AccessType": "EXTERNAL",
                "aliasIpRanges": [{"ipCidrRange": "/24", "subnetworkRangeName": "ipv4-pod-cidr"}],
            },
            {"network": "projects/garden-test/global/networks/second", "accessConfigs": [{}]},
        ],
        "scheduling": {"onHostMaintenance": "TERMINATE", "automaticRestart": false, "preemptible": true},
        "serviceAccounts": [{"email": "nodes@example.test", "scopes": ["a", "b"]}],
        "guestAccelerators": [{
            "acceleratorType": "projects/garden-test/zones/europe-west1-b/acceleratorTypes/nvidia-tesla-t4",
            "acceleratorCount": 2,
        }],
        "shieldedInstanceConfig": {"enableSecureBoot": true, "enableVtpm": false, "enableIntegrityMonitoring": false},
        "advancedMachineFeatures": {"enableNestedVirtualization": true},
    });
    assert_eq!(request_of(&mut subject).await, expected);
}

#[tokio::test]
async fn gardeners_class_makes_upstreams_request_but_for_the_drivers_labels() {
    let mut subject = Subject::new().await;
    assert_eq!(subject.problems().await, [[""; 0]; 2]);
    let mut request = request_of(&mut subject).await;
    for pointer in ["", "/disks/0/initializeParams", "/disks/1/initializeParams"] {
        let labels = request.pointer_mut(pointer).unwrap()["labels"].as_object_mut().unwrap();
        labels.retain(|key, _| !key.starts_with("rootstock-dev-"));
    }
    assert_eq!(request, Gce::upstream_request(CLUSTER, "vm"));
}

#[tokio::test]
async fn a_range_is_asked_for_unless_it_is_turned_off() {
    let range = json!([{"ipCidrRange": "/24"}]);
    for (uses, stack, expected) in [
        (json!(null), "", &range),
        (json!(true), "IPV4_ONLY", &range),
        (json!(false), "IPV4_IPV6", &range),
        (json!(false), "IPV4_ONLY", &Value::Null),
    ] {
        let mut subject = Subject::new().await;
        subject.spec["networkInterfaces"][0] = json!({"subnetwork": "nodes", "ipCidrRange": "/24", "useAliasIPs": uses, "stackType": stack});
        assert_eq!(subject.problems().await[1].len(), usize::from(expected.is_null()));
        assert_eq!(
            request_of(&mut subject).await["networkInterfaces"][0]["aliasIpRanges"],
            *expected
        );
    }
}

#[tokio::test]
async fn a_class_that_uses_all_64_labels_goes_without_the_drivers() {
    let mut subject = Subject::new().await;
    let labels: Value = (0..64).map(|number| (format!("l{number}"), "v")).collect();
    (subject.spec["labels"], subject.spec["disks"][0]["labels"]) = (labels.clone(), labels.clone());
    assert_eq!(request_of(&mut subject).await["labels"], labels);
}

#[tokio::test]
async fn each_mistake_is_named_by_its_field_and_launches_nothing() {
    let mut subject = Subject::new().await;
    for (pointer, value, path) in [
        ("/zone", json!(null), "zone"),
        ("/zone", json!("europe-west1-b/instances?x="), "zone"),
        ("/region", json!("Europe"), "region"),
        ("/machineType", json!(""), "machineType"),
        ("/machineType", json!("../x"), "machineType"),
        ("/canIpForward", json!("true"), "canIpForward"),
        ("/tags/1", json!("kubernetes-io-klaster"), "tags"),
        ("/tags/2", json!("node"), "tags"),
        ("/tags/0", json!("a.*"), "tags[0]"),
        ("/labels/team", json!("Blue"), "labels[team]"),
        ("/labels", json!({"rootstock-dev-cluster": "x"}), "labels[rootstock-dev-cluster]"),
        ("/metadata/0/key", json!("user-data"), "metadata[0].key"),
        ("/metadata/0/key", json!("startup-script"), "metadata[0].key"),
        ("/metadata/1/key", json!("ssh-keys"), "metadata[1].key"),
        ("/metadata/0/value", json!("x".repeat((256 << 10) + 1)), "metadata[0].value"),
        ("/disks", json!([]), "disks"),
        ("/disks/0/boot", json!(false), "disks[0].boot"),
        ("/disks/0/image", json!(" "), "disks[0].image"),
        ("/disks/0/sizeGb", json!("50Gi"), "disks[0].sizeGb"),
        ("/disks/0/provisionedIops", json!(-1), "disks[0].provisionedIops"),
        ("/disks/0/labels/disk", json!("a/b"), "disks[0].labels[disk]"),
        ("/disks/0/encryption/kmsKeyName", json!(" "), "disks[0].encryption.kmsKeyName"),
        (
            "/disks/0/encryption/kmsKeyServiceAccount",
            json!(" "),
            "disks[0].encryption.kmsKeyServiceAccount",
        ),
        ("/disks/2/interface", json!(null), "disks[2].interface"),
        ("/disks/2/interface", json!("nvme"), "disks[2].interface"),
        ("/networkInterfaces", json!(null), "networkInterfaces"),
        ("/networkInterfaces/1", json!({}), "networkInterfaces[1]"),
        (
            "/networkInterfaces/0/subnetwork",
            json!("projects/host/regions/r/subnetworks/s"),
            "networkInterfaces[0].subnetwork",
        ),
        ("/networkInterfaces/0/stackType", json!("IPV6"), "networkInterfaces[0].stackType"),
        (
            "/networkInterfaces/0/ipv6accessType",
            json!("PUBLIC"),
            "networkInterfaces[0].ipv6accessType",
        ),
        ("/networkInterfaces/0/ipCidrRange", json!("/33"), "networkInterfaces[0].ipCidrRange"),
        ("/scheduling/onHostMaintenance", json!(null), "scheduling.onHostMaintenance"),
        ("/scheduling/onHostMaintenance", json!("MIGRATE"), "scheduling.onHostMaintenance"),
        (
            "/scheduling",
            json!({"onHostMaintenance": "TERMINATE", "preemtible": true}),
            "scheduling.preemtible",
        ),
        ("/serviceAccounts", json!([{}, {}]), "serviceAccounts"),
        ("/gpu/acceleratorType", json!(null), "gpu.acceleratorType"),
        ("/gpu/count", json!(0), "gpu.count"),
    ] {
        subject.spec = whole_class();
        *subject.spec.pointer_mut(pointer).unwrap() = value;
        let ([errors, _], start) = (subject.problems().await, format!("providerSpec.{path}: "));
        assert!(errors.len() == 1 && errors[0].starts_with(&start), "{pointer}: {errors:?}");
        let error = subject.create().await.unwrap_err();
        assert!(error.code == INVALID_ARGUMENT && error.nothing_done && error.message == errors[0]);
    }
    assert_eq!(subject.gce.calls().len(), 0);
}

#[tokio::test]
async fn what_is_likely_to_fail_later_is_a_warning() {
    let mut subject = Subject::new().await;
    subject.set_secret("userData", Some("#cloud-config"));
    subject.spec["deletionProtection"] = json!(true);
    subject.spec["scheduling"]["preemptible"] = json!(true);
    subject.spec["metadata"][0]["key"] = json!("startup-script");
    let [errors, warnings] = subject.problems().await;
    let paths = Vec::from_iter(
        warnings.iter().filter_map(|it| it.strip_prefix("providerSpec.")?.split(':').next()),
    );
    assert_eq!(
        (errors.len(), paths),
        (0, vec!["deletionProtection", "scheduling.preemptible", "metadata[0].key"])
    );
}

#[tokio::test]
async fn classes_share_a_listing_only_with_the_same_credentials_zone_and_tags() {
    let mut subject = Subject::new().await;
    let scopes = async |subject: &Subject| {
        let found = subject.call().validate_class(&subject.class()).await.unwrap();
        (found.throttle_scope, found.list_scope)
    };
    let mut seen = vec![scopes(&subject).await];
    (subject.spec["machineType"], subject.spec["tags"][0]) = (json!(7), json!("other"));
    subject.set_secret("token", Some("rotated"));
    assert_eq!(scopes(&subject).await, seen[0]);

    subject.spec["zone"] = json!("europe-west1-c");
    seen.push(scopes(&subject).await);
    subject.spec["tags"] = Gce::tags("another");
    seen.push(scopes(&subject).await);
    subject.secret[0].1 = subject.secret[0].1.replace("machines@", "others@");
    seen.push(scopes(&subject).await);
    assert!(
        seen.windows(2).all(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1),
        "{seen:?}"
    );
    subject.set_secret("projectID", Some("another-project"));
    assert_ne!(scopes(&subject).await.0, seen[0].0);
}
