//! The controller as its Deployment and its leases show it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{PodSpec, Toleration};
use kube::Api;
use rootstock_api::keys::STARTUP_TAINT;
use rootstock_controller::Holder;
use rootstock_drivers::install::plain;

use super::report::Report;
use super::rights::User;
use crate::cluster::Cluster;

const NAME: &str = "machine-controller-manager";

pub struct Controller {
    namespace: String,
    /// None if it runs outside the cluster, or not at all.
    pod: Option<PodSpec>,
    available: i32,
    flags: BTreeMap<String, Vec<String>>,
}

#[derive(PartialEq)]
pub enum Target {
    Same,
    Other,
    None,
}

impl Controller {
    pub async fn find(cluster: &Cluster) -> Result<Self> {
        let api = Api::<Deployment>::namespaced(cluster.client.clone(), &cluster.namespace);
        let found = api.get_opt(NAME).await.map_err(plain);
        let deployment = found.context("cannot read the controller's Deployment")?;
        let Deployment { spec, status, .. } = deployment.unwrap_or_default();
        let pod = spec.and_then(|spec| spec.template.spec);
        let containers = pod.iter().flat_map(|pod| &pod.containers).filter(|it| is_ours(&it.name));
        let words = containers.flat_map(|it| it.command.iter().chain(&it.args).flatten());
        let flags = flags_in(words.map(String::as_str));
        let available = status.and_then(|status| status.available_replicas).unwrap_or(0);
        Ok(Self { namespace: cluster.namespace.clone(), pod, available, flags })
    }

    pub fn set_flag(&mut self, name: &str, value: &Option<String>) {
        self.flags.entry(name.into()).or_default().extend(value.clone());
    }

    /// Its last value, unless that is empty.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.values_of(name).last().filter(|value| !value.is_empty())
    }

    pub fn values_of(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.flags.get(flag).into_iter().flatten().map(String::as_str)
    }

    /// The pod's variable or, without a pod, this process's.
    pub fn variable(&self, name: &str) -> Option<String> {
        let Some(pod) = &self.pod else { return std::env::var(name).ok() };
        let containers = pod.containers.iter().filter(|it| is_ours(&it.name));
        containers.flat_map(|it| it.env.iter().flatten()).rfind(|it| it.name == name)?.value.clone()
    }

    pub fn target(&self) -> Target {
        match (self.flag("target-kubeconfig"), self.flag("control-kubeconfig")) {
            (Some("none"), _) => Target::None,
            (Some(_), Some(_)) => Target::Other,
            _ => Target::Same,
        }
    }

    pub fn user(&self) -> User {
        let Some(pod) = &self.pod else { return User::Caller };
        let account = pod.service_account_name.as_deref().unwrap_or("default");
        User::Named(format!("system:serviceaccount:{}:{account}", self.namespace))
    }

    pub fn check(&self, report: &mut Report) {
        let namespace = &self.namespace;
        let Some(pod) = &self.pod else {
            return report.skipped(format!(
                "Namespace {namespace} has no Deployment {NAME}, so your own rights are checked."
            ));
        };
        match self.available {
            0 => report.problem(
                format!("Deployment {NAME} has no available pod."),
                format!("See why: kubectl describe deployment,replicaset,pod -n {namespace} -l role={NAME}"),
            ),
            count => report.ok(format!("Deployment {NAME} has {count} available.")),
        }
        if self.target() == Target::Same && !pod.tolerations.iter().flatten().any(is_for_startup) {
            report.warning(
                "Its pod cannot start on a new Node, whose start-up taint only it removes.",
                format!("Give the pod a toleration for {STARTUP_TAINT}, as the chart does."),
            );
        }
    }

    pub async fn check_leases(&self, cluster: &Cluster, report: &mut Report) -> Result<()> {
        if self.flag("leader-elect") == Some("false") {
            report.skipped("The controller runs without leader election.");
            return Ok(());
        }
        let holders = cluster.reader.lease_holders().await?;
        let has_one = holders.iter().any(|(_, holder)| *holder == Holder::Rootstock);
        for (lease, holder) in holders {
            match holder {
                Holder::Rootstock => report.ok(format!("rootstock holds {lease}.")),
                Holder::Nobody => report.problem(
                    format!("Nobody holds {lease}."),
                    format!("Install rootstock in namespace {}, or name its own with -n. If it runs, its log says why it does not lead.", self.namespace),
                ),
                Holder::Other(identity) => {
                    let note = if has_one { Report::warning } else { Report::problem };
                    note(
                        report,
                        format!("{identity} holds {lease}, and is not rootstock."),
                        "Stop that controller, and rootstock takes over.",
                    );
                }
            }
        }
        Ok(())
    }
}

/// Gardener's second container has the provider's name at the end.
fn is_ours(container: &str) -> bool {
    container.starts_with("machine-controller") || container.contains("rootstock")
}

fn is_for_startup(toleration: &Toleration) -> bool {
    let [key, effect] = [&toleration.key, &toleration.effect].map(|it| it.as_deref().unwrap_or(""));
    ["", STARTUP_TAINT].contains(&key) && ["", "NoSchedule"].contains(&effect)
}

/// Leniently, since the controller may be of another version.
fn flags_in<'a>(words: impl Iterator<Item = &'a str>) -> BTreeMap<String, Vec<String>> {
    let (mut words, mut flags) = (words.peekable(), BTreeMap::<_, Vec<_>>::new());
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--") else { continue };
        let mut apart = || (flag, words.next_if(|it| !it.starts_with('-')).unwrap_or("true"));
        let (name, value) = flag.split_once('=').unwrap_or_else(&mut apart);
        flags.entry(name.replace('_', "-")).or_default().push(value.to_owned());
    }
    flags
}
