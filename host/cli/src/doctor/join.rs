//! Takes a kubelet's first steps with a token like a Machine's.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::PostParams;
use kube::{Api, Config};
use rootstock_drivers::install::plain;

use super::controller::Controller;
use super::probe::{Probe, status_code};
use super::report::Report;
use super::rights::{Right, User};

pub const GROUPS_FLAG: &str = "bootstrap-token-auth-extra-groups";
const KUBEADM_GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";
const APPROVAL_ROLE: &str = "system:certificates.k8s.io:certificatesigningrequests:nodeclient";

/// `user_data` has that of each class.
pub async fn check(
    config: Config,
    controller: &Controller,
    user_data: &[String],
    patience: Duration,
    report: &mut Report,
) -> Result<()> {
    if !user_data.is_empty() && !user_data.iter().any(|it| it.contains("BOOTSTRAP_TOKEN")) {
        report.skipped("No class's user data has <<BOOTSTRAP_TOKEN>>.");
        return Ok(());
    }
    let groups = controller.flag(GROUPS_FLAG).into_iter().flat_map(|list| list.split(','));
    let groups = Vec::from_iter(groups.map(|group| group.trim().to_owned()));
    let pattern = regex::Regex::new("^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$")?;
    if let Some(group) = groups.iter().find(|group| !pattern.is_match(group)) {
        report.problem(
            format!("The API server refuses every token with the group {group:?}."),
            format!(
                "Give --{GROUPS_FLAG} only groups like system:bootstrappers:NAME, in lower case."
            ),
        );
        return Ok(());
    }

    let mut probe = Probe::new(config, patience)?;
    let to_clean_up = [
        Right::new("kube-system", "create delete", "secrets"),
        Right::new("", "get delete", "certificatesigningrequests.certificates.k8s.io"),
    ];
    let lacking = User::Caller.lacks(&probe.admin, &to_clean_up).await?;
    ensure!(lacking.is_empty(), "you may not: {}", lacking.join("; "));
    let uses_kubeadm = user_data.iter().any(|it| it.contains("kubeadm"));
    let tried = try_join(&mut probe, &groups, uses_kubeadm, report).await;
    probe.clean_up().await.and(tried)
}

async fn try_join(
    probe: &mut Probe,
    groups: &[String],
    uses_kubeadm: bool,
    report: &mut Report,
) -> Result<()> {
    probe.make_token(groups).await?;
    let (requests, request) = (Api::all(probe.with_token.clone()), probe.certificate_request()?);
    let ask = async || requests.create(&PostParams::default(), &request).await.err();
    let code = |refusal: &Option<kube::Error>| refusal.as_ref().and_then(status_code);
    let refusal = probe.poll(ask, |refusal| code(refusal) != Some(401)).await?;
    if code(&refusal) == Some(401) {
        report.problem(
            "The API server does not accept a bootstrap token.",
            "Start it with --enable-bootstrap-token-auth. If your kubeconfig leads through a \
             proxy with a login of its own, check with one that does not.",
        );
        return Ok(());
    }
    match refusal {
        None => check_certificate(probe, groups, report).await?,
        Some(error) if status_code(&error) == Some(403) => report.problem(
            format!("A bootstrap token may not ask for a certificate: {}", plain(error)),
            binding_remedy("system:node-bootstrapper", groups),
        ),
        Some(error) => return Err(plain(error)),
    }
    if uses_kubeadm {
        check_kubeadm(probe, report).await?;
    }
    Ok(())
}

async fn check_certificate(
    probe: &mut Probe,
    groups: &[String],
    report: &mut Report,
) -> Result<()> {
    let requests = Api::<CertificateSigningRequest>::all(probe.admin.clone());
    let name = probe.request_name();
    let ask = async || requests.get(&name).await.map(|it| it.status.unwrap_or_default());
    let status =
        probe.poll(ask, |it| !it.as_ref().is_ok_and(|it| it.certificate.is_none())).await?;
    let status = status.map_err(plain)?;
    let condition = |kind| status.conditions.iter().flatten().find(|it| it.type_ == kind);
    let approval =
        [Right::new("", "create", "certificatesigningrequests.certificates.k8s.io/nodeclient")];
    if status.certificate.is_some() {
        report.ok("A bootstrap token authenticates, and its certificate is approved and signed.");
    } else if let Some(refusal) = condition("Denied").or(condition("Failed")) {
        let why = refusal.message.as_deref().unwrap_or_default();
        report.problem(
            format!("A kubelet's certificate request ends as {}: {why}", refusal.type_),
            "Let the cluster's approver and signer accept client certificates for Machines. One \
             that first looks for the Node's VM refuses this request and may accept real ones.",
        );
    } else if condition("Approved").is_some() {
        report.problem(
            "A kubelet's certificate is approved, but not signed.",
            "Start kube-controller-manager with --cluster-signing-cert-file and \
             --cluster-signing-key-file.",
        );
    } else if User::Token(groups.into()).lacks(&probe.admin, &approval).await?.is_empty() {
        report.problem(
            "A kubelet's certificate could be approved, but nothing approves it.",
            "Run kube-controller-manager with its csrapproving controller.",
        );
    } else {
        report.problem(
            "A kubelet's certificate is not approved.",
            binding_remedy(APPROVAL_ROLE, groups),
        );
    }
    Ok(())
}

async fn check_kubeadm(probe: &mut Probe, report: &mut Report) -> Result<()> {
    let settings = Api::<ConfigMap>::namespaced(probe.with_token.clone(), "kube-system");
    for name in ["kubeadm-config", "kubelet-config"] {
        if let Err(error) = settings.get(name).await {
            let remedy = match status_code(&error) {
                Some(403) => format!(
                    "Add {KUBEADM_GROUP} to the chart's join.groups, or to --{GROUPS_FLAG}. If it \
                     is there, run on a control-plane Node: kubeadm init phase upload-config all"
                ),
                Some(404) => {
                    "Run on a control-plane Node: kubeadm init phase upload-config all".into()
                }
                _ => return Err(plain(error)),
            };
            report.problem(format!("kubeadm join cannot read {name}: {}", plain(error)), remedy);
            return Ok(());
        }
    }
    let public = Api::<ConfigMap>::namespaced(probe.anonymous.clone(), "kube-public");
    let key = format!("jws-kubeconfig-{}", probe.token_id);
    let has_signature = |map: ConfigMap| map.data.is_some_and(|data| data.contains_key(&key));
    let ask = async || public.get("cluster-info").await.map(has_signature);
    match probe.poll(ask, |it| !matches!(it, Ok(false))).await? {
        Ok(true) => report.ok("kubeadm join can find the cluster and read its settings."),
        Ok(false) => report.problem(
            "cluster-info is not signed for a new token, so kubeadm join cannot trust it.",
            "Start kube-controller-manager with --controllers=*,bootstrapsigner,tokencleaner.",
        ),
        Err(error) => report.warning(
            format!("kubeadm join cannot read cluster-info without a login: {}", plain(error)),
            "Join with --discovery-file, or run on a control-plane Node: kubeadm init phase \
             bootstrap-token",
        ),
    }
    Ok(())
}

fn binding_remedy(role: &str, groups: &[String]) -> String {
    let group = groups.first().map_or("system:bootstrappers", String::as_str);
    let name = role.rsplit(':').next().unwrap_or(role);
    format!(
        "Install the chart with join.approveCertificates=true, or run: kubectl create \
         clusterrolebinding rootstock-{name} --clusterrole={role} --group={group}"
    )
}
