//! Whether anybody would act on the objects.

use anyhow::Result;
use rootstock_controller::Holder;

use super::connection::Cluster;

/// `None` if rootstock holds both leases.
pub async fn lease_warning(cluster: &Cluster) -> Result<Option<String>> {
    let holders = cluster.reader.lease_holders().await?;
    let free = holders.iter().filter(|(_, holder)| *holder == Holder::Nobody);
    let free: Vec<_> = free.map(|(lease, _)| *lease).collect();
    let foreign = holders.iter().find_map(|(lease, holder)| match holder {
        Holder::Other(identity) => Some(format!(
            "The lease {lease} is held by {identity}, which is not rootstock \
             and heeds no hold, window or request to replace."
        )),
        _ => None,
    });
    let idle = (!free.is_empty()).then(|| {
        format!(
            "No controller holds the {} {}. Unless one runs without leader election, \
             nothing is acted on and status may be old.",
            if free.len() == 1 { "lease" } else { "leases" },
            free.join(" and "),
        )
    });
    Ok([idle, foreign].into_iter().flatten().reduce(|one, other| format!("{one} {other}")))
}
