//! What the drivers need from the rest of the controller.

use k8s_openapi::api::core::v1::ObjectReference;
use rootstock_sandbox::FenceCheck;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use crate::install::ControlCluster;

pub struct DriverContext {
    pub cluster: ControlCluster,
    /// Tells this cluster's VMs from those of another with the same tags.
    pub cluster_mark: String,
    /// None in a dry run: nothing is written, and only the drivers' reading functions are called.
    pub fence: Option<FenceCheck>,
    pub events: Box<dyn Fn(DriverEvent) + Send + Sync>,
    /// Gets a provider's name, in lower case, whenever its driver or grants change.
    pub changed: UnboundedSender<String>,
    pub stop: CancellationToken,
}

/// Emitted only while the fence is open.
#[derive(Clone, Debug)]
pub struct DriverEvent {
    /// A driver's ConfigMap.
    pub object: ObjectReference,
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}
