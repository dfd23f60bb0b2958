//! The control and target clusters, and the requests that perform an action in them.

use std::time::Duration;

use anyhow::Context;
use http::Method;
use rootstock_lifecycle::{Action, ApiError, Cluster, Kind, Object, Outcome, Part, Target};
use serde_json::{Value, json};

use crate::client::{ApiClient, Collection, Request, config_of, unreadable};
use crate::fence::FenceCheck;
use crate::metrics::RequestMetrics;
use crate::options::{Kubeconfig, Options};

const PROBE_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Clusters {
    pub control: ApiClient,
    target: Option<ApiClient>,
    namespace: String,
}

impl Clusters {
    pub async fn open(options: &Options, metrics: &RequestMetrics) -> anyhow::Result<Self> {
        let target = match &options.target {
            Some(kubeconfig) => Some(open(kubeconfig, "target", metrics).await?),
            None => None,
        };
        let control = match &target {
            // One pool of connections is enough then.
            Some(api) if options.target.as_ref() == Some(&options.control) => api.clone(),
            _ => open(&options.control, "control", metrics).await?,
        };
        let limited = |api: ApiClient| api.with_rate(options.rate());
        let namespace = options.settings.namespace.clone();
        Ok(Self { control: limited(control), target: target.map(limited), namespace })
    }

    pub fn fenced(&self, is_open: &FenceCheck) -> Self {
        Self {
            control: self.control.fenced(is_open.clone()),
            target: self.target.as_ref().map(|api| api.fenced(is_open.clone())),
            namespace: self.namespace.clone(),
        }
    }

    /// Made from the namespace and the Nodes' cluster, so that it outlasts a restore or a move of the
    /// machine objects.
    pub fn mark(&self) -> String {
        let cluster = self.target.as_ref().unwrap_or(&self.control).identity();
        let digest =
            rootstock_sandbox::digest(&[self.namespace.as_bytes(), b"\n", &cluster].concat());
        digest[digest.len() - 16..].to_owned()
    }

    /// Whichever cluster they are for.
    pub fn room_within(&self, time: Duration) -> usize {
        let target = self.target.as_ref().map_or(usize::MAX, |api| api.room_within(time));
        target.min(self.control.room_within(time))
    }

    pub fn api(&self, kind: Kind) -> Result<&ApiClient, ApiError> {
        match kind.cluster() {
            Cluster::Control => Ok(&self.control),
            Cluster::Target => self.target.as_ref().ok_or_else(|| invalid("no target cluster")),
        }
    }

    /// The control cluster's objects are in its one namespace, whatever `namespace` says.
    pub fn collection(&self, kind: Kind, namespace: &str) -> Collection {
        match kind.cluster() {
            Cluster::Control => Collection::of(kind, &self.namespace),
            Cluster::Target => Collection::of(kind, namespace),
        }
    }

    pub async fn perform(&self, action: &Action) -> Outcome {
        self.try_to_perform(action).await.unwrap_or_else(Outcome::Failed)
    }

    async fn try_to_perform(&self, action: &Action) -> Result<Outcome, ApiError> {
        match action {
            Action::Create { target, body } => {
                let request = self.collection(target.kind, &target.namespace).create(&body.0);
                self.object(target.kind, request).await
            }
            Action::Patch { target, part, patch } => {
                let request = self.member(Method::PATCH, target)?.with_body(patch);
                let request = match part {
                    Part::Main => request,
                    Part::Status => request.subresource("status"),
                };
                self.object(target.kind, request).await
            }
            Action::Delete { target, version, grace_seconds } => {
                self.delete(target, version.as_deref(), *grace_seconds).await
            }
            Action::Evict(pod) => self.evict(pod).await,
            Action::Read(target) => {
                self.object(target.kind, self.member(Method::GET, target)?).await
            }
            // That selector would match the pods that have no Node yet.
            Action::ListPods { node } if node.is_empty() => Ok(Outcome::Objects(Vec::new())),
            Action::ListPods { node } => {
                let pods = self.collection(Kind::Pod, "").with_field("spec.nodeName", node);
                self.list(Kind::Pod, &pods).await
            }
            Action::ListMachines => {
                self.list(Kind::Machine, &self.collection(Kind::Machine, "")).await
            }
            Action::ListSigningRequests => self.list_signing_requests().await,
            Action::Probe(Cluster::Control) => self.probe(Kind::Machine).await,
            Action::Probe(Cluster::Target) => self.probe(Kind::Node).await,
            Action::Driver(_) => Err(invalid("a driver call is no API request")),
        }
    }

    fn member(&self, method: Method, target: &Target) -> Result<Request, ApiError> {
        self.collection(target.kind, &target.namespace).member(method, &target.name)
    }

    async fn object(&self, kind: Kind, request: Request) -> Result<Outcome, ApiError> {
        let body = self.api(kind)?.call(request).await?;
        Object::decode(kind, &body).map(Outcome::Object).map_err(unreadable)
    }

    async fn list(&self, kind: Kind, collection: &Collection) -> Result<Outcome, ApiError> {
        self.api(kind)?.list_all(kind, collection).await.map(Outcome::Objects)
    }

    async fn list_signing_requests(&self) -> Result<Outcome, ApiError> {
        let requests = Collection::new("certificates.k8s.io/v1", "certificatesigningrequests", "")
            .with_field("spec.signerName", "kubernetes.io/kube-apiserver-client-kubelet");
        let listing = self
            .api(Kind::Node)?
            .list(&requests, |item| serde_json::from_str(item.get()).map(Some).map_err(unreadable));
        Ok(Outcome::SigningRequests(listing.await?.0))
    }

    async fn delete(
        &self,
        target: &Target,
        version: Option<&str>,
        grace: Option<u32>,
    ) -> Result<Outcome, ApiError> {
        let mut options = delete_options(target);
        if let Some(version) = version {
            options["preconditions"]["resourceVersion"] = json!(version);
        }
        options["propagationPolicy"] = json!("Background");
        options["gracePeriodSeconds"] = json!(grace);
        let request = self.member(Method::DELETE, target)?.with_body(&options);
        let body = self.api(target.kind)?.call(request).await?;
        // The reply is the object or a `Status`, which decodes as an empty one.
        let lingers =
            |object: &Object| object.meta().is_deleting() && !object.meta().finalizers.is_empty();
        let object = Object::decode(target.kind, &body).map_err(unreadable)?;
        Ok(if lingers(&object) { Outcome::Object(object) } else { Outcome::Done })
    }

    async fn evict(&self, pod: &Target) -> Result<Outcome, ApiError> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": delete_options(pod),
        });
        let request = self.member(Method::POST, pod)?.subresource("eviction").with_body(&eviction);
        self.api(pod.kind)?.call(request).await.map(|_| Outcome::Done)
    }

    /// Only storage can say that an object does not exist.
    async fn probe(&self, kind: Kind) -> Result<Outcome, ApiError> {
        let request = self.collection(kind, "").member(Method::GET, "dummy_name")?;
        match self.api(kind)?.with_rate(None).with_deadline(PROBE_DEADLINE).call(request).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(Outcome::Done),
        }
    }
}

async fn open(
    kubeconfig: &Kubeconfig,
    role: &str,
    metrics: &RequestMetrics,
) -> anyhow::Result<ApiClient> {
    let api = async { ApiClient::new(config_of(kubeconfig).await?, metrics.clone()).await };
    api.await.with_context(|| match kubeconfig {
        Kubeconfig::File(path) => format!("cannot use the kubeconfig {}", path.display()),
        Kubeconfig::InCluster => {
            format!("--{role}-kubeconfig names no file, and there is no pod's service account")
        }
    })
}

fn delete_options(target: &Target) -> Value {
    match target.uid.as_str() {
        "" => json!({}),
        uid => json!({"preconditions": {"uid": uid}}),
    }
}

fn invalid(message: &str) -> ApiError {
    ApiError::new(400, message)
}
