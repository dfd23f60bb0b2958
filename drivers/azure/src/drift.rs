//! The fields of its class from which a VM differs, as far as reading it shows.

use rootstock_guest_sdk::json::text;

use crate::{arm::Resource, spec::Spec};

/// What either side leaves empty is not compared. Azure shows an image as it was named, so `latest`
/// stays `latest`.
pub fn fields(spec: &Spec, vm: &Resource) -> Vec<String> {
    let (given, image) = (&spec.properties, &spec.properties.storage_profile.image_reference);
    let shown =
        |part: &str| text(&vm.0, &format!("/properties/storageProfile/imageReference/{part}"));
    let urn = ["publisher", "offer", "sku", "version"].map(shown).join(":");
    let zone = given.zone.map(|zone| zone.to_string()).unwrap_or_default();
    let comparisons: [(&str, &str, &str); 6] = [
        (
            "hardwareProfile.vmSize",
            &given.hardware_profile.vm_size,
            text(&vm.0, "/properties/hardwareProfile/vmSize"),
        ),
        ("zone", &zone, text(&vm.0, "/zones/0")),
        ("storageProfile.imageReference.id", &image.id, shown("id")),
        ("storageProfile.imageReference.urn", &image.urn, urn.trim_matches(':')),
        (
            "storageProfile.imageReference.communityGalleryImageID",
            &image.community_gallery_image_id,
            shown("communityGalleryImageId"),
        ),
        (
            "storageProfile.imageReference.sharedGalleryImageID",
            &image.shared_gallery_image_id,
            shown("sharedGalleryImageId"),
        ),
    ];
    let differing = comparisons.iter().filter(|(_, wanted, actual)| {
        !wanted.is_empty() && !actual.is_empty() && !wanted.eq_ignore_ascii_case(actual)
    });
    differing.map(|(field, ..)| format!("properties.{field}")).collect()
}
