//! The fields of its class from which an instance differs, as far as describing it shows.

use crate::{ec2::Instance, spec::Spec};

/// What either side leaves empty is not compared, and an instance may have more groups.
pub fn fields(spec: &Spec, instance: &Instance) -> Vec<String> {
    let differ =
        |wanted: &str, actual: &str| !wanted.is_empty() && !actual.is_empty() && wanted != actual;
    let profile_name = instance.profile_arn.rsplit('/').next().unwrap_or_default();
    // Anything but an ID, such as an SSM parameter, names another image from time to time.
    let image = if spec.ami.starts_with("ami-") { &*spec.ami } else { "" };
    let mut fields = Vec::new();
    for (field, wanted, actual) in [
        ("ami", image, &*instance.image),
        ("machineType", &spec.machine_type, &instance.instance_type),
        ("keyName", &spec.key_name, &instance.key_name),
        ("iam.arn", &spec.iam.arn, &instance.profile_arn),
        ("iam.name", &spec.iam.name, profile_name),
    ] {
        fields.extend(differ(wanted, actual).then(|| field.to_owned()));
    }
    for (position, wanted) in (0..).zip(&spec.network_interfaces) {
        let Some(actual) = instance.interface_at(wanted.place(position)) else { continue };
        let lacks_group = !actual.groups.is_empty()
            && wanted.security_group_ids.iter().any(|group| !actual.groups.contains(group));
        for (field, differs) in [
            ("subnetID", differ(&wanted.subnet_id, &actual.subnet)),
            ("securityGroupIDs", lacks_group),
        ] {
            fields.extend(differs.then(|| format!("networkInterfaces[{position}].{field}")));
        }
    }
    fields
}
