//! The rules that a class must keep before it launches anything.

use rootstock_guest_sdk::clouds::gcp::{self, CREDENTIALS, NAME_RULE, is_name};
use rootstock_guest_sdk::json::fingerprint;
use rootstock_guest_sdk::{Class, Validation};
use serde_json::json;

use crate::launch_request::{self, MOST_LABELS};
use crate::ownership::{self, LABEL_PREFIX, Ownership, TAG_KINDS};
use crate::spec::{Disk, Interface, Labels, Spec};

const MOST_TAGS: usize = 64;
const LONGEST_LABEL: usize = 63;
const LONGEST_METADATA_KEY: usize = 128;
const LONGEST_METADATA_VALUE: usize = 256 << 10;
const MOST_METADATA: usize = 512 << 10;

/// A launch is given its `user_data` apart from the class.
pub fn class(class: &Class, user_data: &[u8]) -> Validation {
    let mut found = Validation::new();
    let spec: Spec = found.read_spec(class).unwrap_or_default();
    for (field, name) in [("zone", &spec.zone), ("region", &spec.region)] {
        found.check(
            is_name(name),
            &at(field),
            if name.is_empty() { "is required" } else { NAME_RULE },
        );
    }
    machine(&mut found, &spec);
    scheduling(&mut found, &spec);
    tags(&mut found, &spec.tags);
    labels(&mut found, &at("labels"), &spec.labels);
    metadata(&mut found, &spec, user_data);
    found.check(!spec.disks.is_empty(), &at("disks"), "needs at least one");
    for (index, it) in spec.disks.iter().enumerate() {
        disk(&mut found, index, it);
    }
    found.check(
        !spec.network_interfaces.is_empty(),
        &at("networkInterfaces"),
        "needs at least one",
    );
    for (index, it) in spec.network_interfaces.iter().enumerate() {
        interface(&mut found, &at(&format!("networkInterfaces[{index}]")), it);
    }
    match gcp::project(class) {
        Ok(project) => scopes(&mut found, class, &spec, &project),
        Err((path, fault)) => found.error(path, fault),
    }
    found
}

fn at(field: &str) -> String {
    format!("providerSpec.{field}")
}

/// It becomes a segment of a resource's path, which has no way to escape anything.
fn segment(found: &mut Validation, path: &str, name: &str) {
    let is_plain = name.is_empty() || name.starts_with(|first: char| first.is_ascii_alphanumeric());
    let is_plain =
        is_plain && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
    found.check(is_plain, path, "must be a plain name, not a path or a URL");
}

fn machine(found: &mut Validation, spec: &Spec) {
    found.check(!spec.machine_type.is_empty(), &at("machineType"), "is required");
    segment(found, &at("machineType"), &spec.machine_type);
    if spec.deletion_protection {
        found.warn(
            at("deletionProtection"),
            "no Machine can go until this is lifted from its VM by hand",
        );
    }
    found.check(spec.service_accounts.len() <= 1, &at("serviceAccounts"), "a VM can have only one");
    if let Some(gpu) = &spec.gpu {
        found.check(!gpu.accelerator_type.is_empty(), &at("gpu.acceleratorType"), "is required");
        segment(found, &at("gpu.acceleratorType"), &gpu.accelerator_type);
        found.check(gpu.count > 0, &at("gpu.count"), "must be at least 1");
    }
}

fn scheduling(found: &mut Validation, spec: &Spec) {
    let (given, path) = (&spec.scheduling, at("scheduling.onHostMaintenance"));
    let migrates = given.on_host_maintenance == "MIGRATE";
    found.check(!given.on_host_maintenance.is_empty(), &path, "is required");
    found.one_of(&path, &given.on_host_maintenance, &["MIGRATE", "TERMINATE"]);
    found.check(!(migrates && spec.gpu.is_some()), &path, "must be TERMINATE for a VM with a gpu");
    if given.preemptible && (migrates || given.automatic_restart) {
        let rule = "Compute Engine allows this only with TERMINATE and without automaticRestart";
        found.warn(at("scheduling.preemptible"), rule);
    }
}

fn tags(found: &mut Validation, tags: &[String]) {
    for kind in TAG_KINDS {
        found.check(tags.iter().any(|tag| tag.contains(kind)), &at("tags"), &ownership::lack(kind));
    }
    found.check(tags.len() <= MOST_TAGS, &at("tags"), "a VM can have at most 64");
    for (index, tag) in tags.iter().enumerate() {
        found.check(is_name(tag), &at(&format!("tags[{index}]")), NAME_RULE);
    }
}

pub fn labels(found: &mut Validation, path: &str, labels: &Labels) {
    // Letters of other scripts are allowed too, and left to Compute Engine.
    let fits = |text: &str| {
        text.chars().count() <= LONGEST_LABEL
            && text.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' | 128..))
    };
    found.check(labels.len() <= MOST_LABELS, path, "a resource can have at most 64");
    for (key, value) in labels {
        let path = format!("{path}[{key}]");
        let has_letter_first =
            key.bytes().next().is_some_and(|it| matches!(it, b'a'..=b'z' | 128..));
        let rule =
            "key and value must be up to 63 of a-z, 0-9, _ and -, and the key begin with a letter";
        found.check(has_letter_first && fits(key) && fits(value), &path, rule);
        found.check(!key.starts_with(LABEL_PREFIX), &path, "such keys are rootstock's own");
    }
}

fn metadata(found: &mut Validation, spec: &Spec, user_data: &[u8]) {
    let (own_key, text) = launch_request::user_data(user_data).unwrap_or_else(|| {
        found.error("secret.userData", "must be text in UTF-8, so it cannot be gzipped");
        ("", "-")
    });
    found.require("secret.userData", text);
    found.check(text.len() <= LONGEST_METADATA_VALUE, "secret.userData", "is longer than 256 KiB");
    let mut total = own_key.len() + text.len();
    for (index, item) in spec.metadata.iter().enumerate() {
        let path = |field: &str| at(&format!("metadata[{index}].{field}"));
        let (key, length) = (&*item.key, item.value.as_ref().map_or(0, String::len));
        let is_plain = (1..=LONGEST_METADATA_KEY).contains(&key.len())
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_plain {
            found.error(path("key"), "must be 1 to 128 letters, digits, - and _");
        } else if key == "user-data" || key == own_key {
            found.error(path("key"), "is taken by the Secret's userData");
        } else if spec.metadata[..index].iter().any(|other| other.key == key) {
            found.error(path("key"), "is given twice");
        } else if key == "startup-script" {
            found.warn(
                path("key"),
                "collides with any userData that does not begin with #cloud-config",
            );
        }
        found.check(length <= LONGEST_METADATA_VALUE, &path("value"), "is longer than 256 KiB");
        total += key.len() + length;
    }
    found.check(
        total <= MOST_METADATA,
        &at("metadata"),
        "is longer than 512 KiB with the userData",
    );
}

fn disk(found: &mut Validation, index: usize, disk: &Disk) {
    let path = |field: &str| at(&format!("disks[{index}].{field}"));
    segment(found, &path("type"), &disk.kind);
    found.check(disk.boot == (index == 0), &path("boot"), "must be true for the first disk alone");
    found.one_of(&path("interface"), &disk.interface, &["NVME", "SCSI"]);
    if disk.is_local() {
        found.check(!disk.interface.is_empty(), &path("interface"), "is required for SCRATCH");
        found.check(!disk.boot, &path("type"), "a VM cannot boot from SCRATCH");
    } else {
        found.check(!disk.boot || !disk.image.trim().is_empty(), &path("image"), "is required");
        labels(found, &path("labels"), &disk.labels);
    }
    for (field, number) in [
        ("sizeGb", disk.size_gb),
        ("provisionedIops", disk.provisioned_iops),
        ("provisionedThroughput", disk.provisioned_throughput),
    ] {
        found.check(number >= 0, &path(field), "must not be negative");
    }
    if let Some(key) = &disk.encryption {
        found.require(&path("encryption.kmsKeyName"), &key.kms_key_name);
        let account = &key.kms_key_service_account;
        let is_blank = !account.is_empty() && account.trim().is_empty();
        found.check(!is_blank, &path("encryption.kmsKeyServiceAccount"), "must not be blank");
    }
}

fn interface(found: &mut Validation, path: &str, interface: &Interface) {
    let is_placed = !(interface.network.is_empty() && interface.subnetwork.is_empty());
    found.check(is_placed, path, "needs a network or a subnetwork");
    let path = |field: &str| format!("{path}.{field}");
    segment(found, &path("network"), &interface.network);
    segment(found, &path("subnetwork"), &interface.subnetwork);
    found.one_of(&path("stackType"), &interface.stack_type, &["IPV4_ONLY", "IPV4_IPV6"]);
    found.one_of(&path("ipv6accessType"), &interface.ipv6_access_type, &["EXTERNAL", "INTERNAL"]);
    let range = &interface.ip_cidr_range;
    let is_mask = range.is_empty() || (0..=32).any(|bits| *range == format!("/{bits}"));
    found.check(is_mask, &path("ipCidrRange"), "must be a mask from /0 to /32");
    if interface.names_range() && !interface.has_alias_range() {
        found.warn(path("useAliasIPs"), "is false, so the VM gets no alias range");
    }
}

fn scopes(found: &mut Validation, class: &Class, spec: &Spec, project: &str) {
    found.throttle_scope = format!("{}/{}", fingerprint(&json!(project)), spec.region);
    if let Ok(ownership) = Ownership::of(class, spec) {
        // Of the credentials, the driver sees the members that name the account and its key.
        let account = [class.secret.first(CREDENTIALS), class.secret.text("podIdentity")];
        found.list_scope = fingerprint(&json!([account, project, spec.zone, ownership.digest()]));
    }
}
