//! What the controller must be allowed, as the API server's authorizer judges it.

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SubjectAccessReview,
    SubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};
use rootstock_drivers::install::plain;

use super::report::Report;

pub struct Right {
    /// Empty for the whole cluster.
    namespace: String,
    /// As kubectl writes it: `RESOURCE.GROUP/SUBRESOURCE`, and perhaps a name after a space.
    resource: &'static str,
    verbs: &'static str,
    /// For a right that Machines can do without: what it serves.
    only_for: Option<&'static str>,
}

impl Right {
    pub fn new(namespace: &str, verbs: &'static str, resource: &'static str) -> Self {
        Self { namespace: namespace.to_owned(), resource, verbs, only_for: None }
    }

    fn only_for(self, purpose: &'static str) -> Self {
        Self { only_for: Some(purpose), ..self }
    }

    fn attributes(&self, verb: &str) -> ResourceAttributes {
        let split = |text: &'static str, at| text.split_once(at).unwrap_or((text, ""));
        let (rest, name) = split(self.resource, ' ');
        let (rest, subresource) = split(rest, '/');
        let (resource, group) = split(rest, '.');
        let [verb, namespace, group, resource, subresource, name] =
            [verb, &self.namespace, group, resource, subresource, name].map(|it| Some(it.into()));
        ResourceAttributes { verb, namespace, group, resource, subresource, name, ..<_>::default() }
    }
}

pub fn in_control(namespace: &str, driver_namespace: Option<&str>) -> Vec<Right> {
    const OWNERS: &str = "clusters that enforce owner references, such as OpenShift";
    const DRIVERS: &str = "configuring and swapping drivers";
    let home = |verbs, resource| Right::new(namespace, verbs, resource);
    let drivers = driver_namespace.unwrap_or(namespace);
    vec![
        home("get list watch create patch delete", "machines.machine.sapcloud.io"),
        home("get list watch create patch delete", "machinesets.machine.sapcloud.io"),
        home("get list watch patch", "machinedeployments.machine.sapcloud.io"),
        home("get list watch patch", "machineclasses.machine.sapcloud.io"),
        home("patch", "machines.machine.sapcloud.io/status"),
        home("patch", "machinesets.machine.sapcloud.io/status"),
        home("patch", "machinedeployments.machine.sapcloud.io/status"),
        home("get list watch patch", "secrets"),
        home("create patch", "events"),
        home("create", "leases.coordination.k8s.io"),
        home("get watch update", "leases.coordination.k8s.io machine-controller-manager"),
        home("get watch update", "leases.coordination.k8s.io machine-controller"),
        home("update", "machinesets.machine.sapcloud.io/finalizers").only_for(OWNERS),
        home("update", "machinedeployments.machine.sapcloud.io/finalizers").only_for(OWNERS),
        Right::new(drivers, "list watch", "configmaps").only_for(DRIVERS),
        Right::new(drivers, "get list create update delete", "secrets").only_for(DRIVERS),
    ]
}

pub fn in_target() -> Vec<Right> {
    let everywhere = |verbs, resource| Right::new("", verbs, resource);
    vec![
        everywhere("get list watch patch delete", "nodes"),
        everywhere("patch", "nodes/status"),
        everywhere("get list watch delete", "pods"),
        everywhere("create", "pods/eviction"),
        everywhere("get", "persistentvolumes"),
        everywhere("get", "persistentvolumeclaims"),
        everywhere("list watch", "poddisruptionbudgets.policy"),
        everywhere("get list watch delete", "volumeattachments.storage.k8s.io"),
        Right::new("kube-system", "get create delete", "secrets"),
        everywhere("list", "certificatesigningrequests.certificates.k8s.io")
            .only_for("saying why a Node has not come"),
    ]
}

pub enum User {
    /// Whoever runs the command.
    Caller,
    Named(String),
    /// A bootstrap token with these extra groups.
    Token(Vec<String>),
}

impl User {
    pub async fn check(
        &self,
        client: &Client,
        needed: &[Right],
        report: &mut Report,
    ) -> Result<()> {
        const REMEDY: &str = "Install the chart with rbac.create=true, in another target cluster \
            with target.rbacOnly=true, or grant this yourself.";
        let who = if let Self::Named(name) = self { name } else { "Your user" };
        let mut is_whole = true;
        for alike in needed.chunk_by(|one, other| one.only_for == other.only_for) {
            let lacking = self.lacks(client, alike).await?.join("; ");
            is_whole &= lacking.is_empty();
            match alike[0].only_for {
                _ if lacking.is_empty() => {}
                None => report.problem(format!("{who} may not: {lacking}."), REMEDY),
                Some(purpose) => report.warning(
                    format!("{who} may not: {lacking}."),
                    format!("This matters only for {purpose}. The chart grants it."),
                ),
            }
        }
        if is_whole {
            report.ok(format!("{who} has all the rights that the controller needs."));
        }
        Ok(())
    }

    /// One phrase for each right of which a verb is denied.
    pub async fn lacks(&self, client: &Client, rights: &[Right]) -> Result<Vec<String>> {
        let mut lacking = Vec::new();
        for right in rights {
            let verbs = right.verbs.split(' ');
            let answers =
                try_join_all(verbs.clone().map(|it| self.may(client, right.attributes(it))));
            let denied = verbs.zip(answers.await.map_err(plain)?).filter(|(_, may)| !may);
            let denied = Vec::from_iter(denied.map(|(verb, _)| verb)).join(", ");
            let place = if right.namespace.is_empty() { "" } else { " in " };
            if !denied.is_empty() {
                lacking.push(format!("{denied} {}{place}{}", right.resource, right.namespace));
            }
        }
        Ok(lacking)
    }

    async fn may(&self, client: &Client, attributes: ResourceAttributes) -> kube::Result<bool> {
        let (resource_attributes, options) = (Some(attributes), PostParams::default());
        let status = match self.name_and_groups() {
            None => {
                let spec = SelfSubjectAccessReviewSpec { resource_attributes, ..<_>::default() };
                let review = SelfSubjectAccessReview { spec, ..<_>::default() };
                Api::all(client.clone()).create(&options, &review).await?.status
            }
            Some((name, mut groups)) => {
                groups.push("system:authenticated".into());
                let (user, groups) = (Some(name.into()), Some(groups));
                let spec =
                    SubjectAccessReviewSpec { user, groups, resource_attributes, ..<_>::default() };
                let review = SubjectAccessReview { spec, ..<_>::default() };
                Api::all(client.clone()).create(&options, &review).await?.status
            }
        };
        Ok(status.is_some_and(|status| status.allowed))
    }

    fn name_and_groups(&self) -> Option<(&str, Vec<String>)> {
        const ACCOUNTS: &str = "system:serviceaccounts";
        match self {
            Self::Caller => None,
            Self::Named(name) => {
                let account = name.strip_prefix("system:serviceaccount:");
                let namespace = account.and_then(|it| it.split(':').next());
                let groups = namespace.map(|it| vec![ACCOUNTS.into(), format!("{ACCOUNTS}:{it}")]);
                Some((name, groups.unwrap_or_default()))
            }
            Self::Token(groups) => {
                let groups = groups.iter().cloned().chain(["system:bootstrappers".into()]);
                Some(("system:bootstrap:doctor", groups.collect()))
            }
        }
    }
}
