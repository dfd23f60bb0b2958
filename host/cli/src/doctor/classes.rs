//! Whether each class could launch, and whether its credentials can list its VMs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use rootstock_api::keys::USER_DATA;
use rootstock_api::{MachineClass, Secret};
use rootstock_drivers::choice::{Unserved, choose, no_driver};
use rootstock_drivers::install::{Stack, plain};
use rootstock_drivers::interface::Invocation;
use rootstock_drivers::{DriverOptions, Layer, Standing};
use rootstock_lifecycle::Kind;
use rootstock_lifecycle::driver::{
    Class, Code, Error, class_faults, merge_secrets, misspelt_placeholders,
};
use rootstock_sandbox::{Grants, Pod};

use super::controller::Controller;
use super::report::Report;
use crate::cluster::{Cluster, is_name};
use crate::driver::Site;
use crate::validate::report::count;

/// Gives the user data of each that has some.
pub async fn check(
    cluster: &Cluster,
    site: &Site,
    controller: &Controller,
    drivers: &[Standing],
    report: &mut Report,
) -> Result<Vec<String>> {
    let manifests = site.cluster.machine_classes().await.map_err(plain)?;
    if manifests.is_empty() {
        report.skipped(format!("Namespace {} has no MachineClass yet.", cluster.namespace));
    }
    let (mut secrets, mut user_data) = (BTreeMap::new(), Vec::new());
    for manifest in &manifests {
        for name in manifest.secret_refs().map(|it| &*it.name).filter(|name| is_name(name)) {
            if !secrets.contains_key(name) {
                secrets.insert(name, cluster.reader.get::<Secret>(Kind::Secret, name).await?);
            }
        }
        let (class, missing) = merge_secrets(manifest, |name| secrets.get(name)?.as_ref());
        user_data
            .extend(class.secret.get(USER_DATA).map(|it| String::from_utf8_lossy(&it.0).into()));
        if let Some(missing) = missing {
            let remedy = format!("Create it in namespace {}.", cluster.namespace);
            report.problem(format!("{}: {missing}", class.name), remedy);
        } else if let Some(stack) = stack_of(&class, drivers, report).await
            && is_valid(manifest, &class, &stack, controller, report).await
        {
            reach_cloud(&class, &stack, controller, report).await;
        }
    }
    Ok(user_data)
}

async fn stack_of(class: &Class, drivers: &[Standing], report: &mut Report) -> Option<Stack> {
    let Class { name, provider, .. } = class;
    let own = Vec::from_iter(drivers.iter().filter(|it| it.route.provider == *provider).cloned());
    if !own.iter().any(|it| it.route.layer == Layer::Driver) {
        let remedy = "Correct the class's provider, or run rootstock driver install.";
        report.problem(format!("{name}: {}", no_driver(provider)), remedy);
        return None;
    }
    let stack = match choose(provider, &own, name) {
        Ok(choice) => choice.stack().await,
        Err(Unserved::Refused(why)) => Err(why),
        Err(Unserved::Deciding) => Err("it is still loading".into()),
    };
    stack.map_err(|why| report.skipped(format!("{name}: its driver is not run here. {why}"))).ok()
}

async fn is_valid(
    manifest: &MachineClass,
    class: &Class,
    stack: &Stack,
    controller: &Controller,
    report: &mut Report,
) -> bool {
    const REMEDY: &str = "Edit the class or its Secret. rootstock validate checks them offline.";
    let kinds = controller.values_of("driver-pod-identity").flat_map(|list| list.split(','));
    let pod = Pod { allowed: kinds.filter_map(|it| it.parse().ok()).collect(), ..Pod::imagined() };
    let grants = Grants { pod, ..stack.grants().clone() };
    let validation = Invocation::new(&stack.driver, &grants, class).validate().await;
    let validation = validation.map_err(Error::from);
    for warning in validation.iter().flat_map(|it| &it.warnings) {
        report.warning(format!("{}: {warning}", class.name), REMEDY);
    }
    let faults = class_faults(manifest, class, &validation).into_iter().map(|it| it.to_string());
    let faults = Vec::from_iter(faults.chain(misspelt_placeholders(class)));
    faults.iter().for_each(|fault| report.problem(format!("{}: {fault}", class.name), REMEDY));
    faults.is_empty()
}

/// Whether it uses the pod's identity, or a token file in a folder that the controller may read.
fn needs_the_pod(class: &Class, controller: &Controller) -> bool {
    let mut folders = Vec::from_iter(controller.values_of("driver-read-dir").map(PathBuf::from));
    if folders.is_empty() {
        folders = DriverOptions::default().read_dirs;
    }
    class.secret.iter().filter(|(key, _)| *key != USER_DATA).any(|(key, value)| {
        let value = String::from_utf8_lossy(&value.0);
        key == "podIdentity" || folders.iter().any(|it| value.contains(&*it.to_string_lossy()))
    })
}

async fn reach_cloud(class: &Class, stack: &Stack, controller: &Controller, report: &mut Report) {
    let name = &class.name;
    if needs_the_pod(class, controller) {
        return report.skipped(format!("{name} is valid. Only the pod has its credentials."));
    }
    let listed = Invocation::new(&stack.driver, stack.grants(), class).list().await;
    let error = match listed.map_err(Error::from) {
        Err(error) => error,
        Ok(vms) => {
            let vms = count(vms.len(), "VM", "VMs");
            return report.ok(format!("{name} is valid, and its credentials list {vms}."));
        }
    };
    let message = format!("{name} cannot list its VMs: {}", error.message);
    match error.code {
        _ if error.throttled => report.warning(message, "The cloud throttles. Try again later."),
        Code::Unimplemented => report.skipped(format!("{name} is valid. Its driver lists no VMs.")),
        Code::Unauthenticated => report.problem(message, "Put valid credentials into its Secret."),
        Code::PermissionDenied => report.problem(
            message,
            "Grant the permissions on the driver's page, and its hosts in the driver's allowHosts.",
        ),
        _ => report.problem(
            message,
            "Check its region and endpoint, and that this machine can reach them as the pod does.",
        ),
    }
}
