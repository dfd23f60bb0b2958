//! What each run begins with.

use crate::cloud::Cloud;
use crate::harness::{HostBuilder, World};

/// Leads the driver to `cloud`, and applies a class for each name, each of another variant.
pub async fn install(world: &World, cloud: &dyn Cloud, classes: &[&str]) {
    world.driver(cloud.provider(), cloud.driver_settings(), None).await;
    for (variant, name) in classes.iter().enumerate() {
        world.class(name, cloud.provider(), cloud.class_spec(variant), &cloud.credentials()).await;
    }
}

/// For large fleets, whose subject is the cloud's rate and not the API server's.
pub fn unhurried(world: &World) -> HostBuilder<'_> {
    world.host().flag("kube-api-qps", 2000).flag("kube-api-burst", 4000)
}
