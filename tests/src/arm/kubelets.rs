//! Lets simulated kubelets follow the simulator's VMs.

use std::collections::BTreeSet;
use std::sync::{Mutex, Weak};
use std::time::Duration;

use rootstock_devcluster::{Boot, Kubelets};

use super::cloud::Cloud;
use super::resource::Resource;

/// Ends with the simulator.
pub(super) async fn follow(cloud: Weak<Mutex<Cloud>>, kubelets: Kubelets) {
    let mut booted = BTreeSet::new();
    let mut running = BTreeSet::new();
    while let Some(vms) = running_vms(&cloud) {
        for vm in vms.iter().filter(|vm| !running.contains(&vm.name)) {
            if booted.insert((vm.name.clone(), vm.created)) {
                kubelets.boot(boot(vm));
            } else {
                kubelets.resume(&vm.name);
            }
        }
        let now = vms.into_iter().map(|vm| vm.name).collect();
        running.difference(&now).for_each(|name| kubelets.stop(name));
        running = now;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn running_vms(cloud: &Weak<Mutex<Cloud>>) -> Option<Vec<Resource>> {
    let cloud = cloud.upgrade()?;
    let mut cloud = cloud.lock().ok()?;
    cloud.settle();
    Some(cloud.resources.values().filter(|vm| vm.is_running()).cloned().collect())
}

fn boot(vm: &Resource) -> Boot {
    let user_data = String::from_utf8_lossy(&vm.custom_data()).into_owned();
    let token = user_data.lines().find_map(|line| line.strip_prefix("token="));
    Boot { bootstrap_token: token.map(String::from), ..Boot::new(&vm.name, vm.node_provider_id()) }
}
