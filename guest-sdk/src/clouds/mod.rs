//! What a built-in driver and its overlays both need to know of a cloud.

pub mod aws;
pub mod azure;
pub mod gcp;
pub mod openstack;
