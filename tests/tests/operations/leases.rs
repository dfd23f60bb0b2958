//! Upstream's two leases, as the tests read and write them.

use rootstock_tests::harness::*;

pub const FLEET: &str = "machine-controller-manager";
pub const MACHINES: &str = "machine-controller";

pub async fn holder(world: &World, lease: &str) -> String {
    text(&world.get(Kind::Lease, lease).await["spec"]["holderIdentity"]).to_owned()
}

/// The one who holds both, once there is one.
pub async fn leader(world: &World) -> String {
    until("one host holds both leases", async || {
        let first = holder(world, FLEET).await;
        (!first.is_empty() && first == holder(world, MACHINES).await).then_some(first)
    })
    .await
}

/// Holds a lease for an hour or, with an empty `holder`, releases it.
pub async fn set_holder(world: &World, lease: &str, holder: &str) {
    world
        .apply(json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": lease},
            "spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600},
        }))
        .await;
}
