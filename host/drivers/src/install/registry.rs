//! Components in OCI registries, in the CNCF Wasm artifact layout.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor,
    OciImageIndex, OciImageManifest,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use rootstock_sandbox::{Driver, MAX_COMPONENT_BYTES, digest, is_forbidden_address};
use serde_json::json;

use super::Credentials;
use super::signature::ImageSignature;

const WASM_LAYER: &str = "application/wasm";
const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
const MANIFESTS: [&str; 3] =
    [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE];
const COSIGN_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const MAX_DOCUMENT_BYTES: usize = 64 << 10;
const MAX_SIGNATURES: usize = 20;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

pub fn parse_reference(text: &str) -> anyhow::Result<Reference> {
    let shown: String = text.chars().take(300).collect();
    text.strip_prefix("oci://").unwrap_or(text).parse().map_err(|error| {
        anyhow!("{shown:?} is not a reference such as registry.example/driver:1.0: {error}")
    })
}

/// One repository.
pub struct Repository {
    client: Client,
    reference: Reference,
    auth: RegistryAuth,
}

/// A manifest that names one component.
pub struct Artifact {
    /// The reference by the manifest's digest.
    pub pinned: String,
    manifest: String,
    pub(super) layer: OciDescriptor,
}

impl Repository {
    /// Plain HTTP is for a registry on this very machine, if that does not speak TLS.
    pub async fn connect(reference: &str, login: Option<Credentials>) -> anyhow::Result<Self> {
        rootstock_sandbox::install_tls_provider();
        let reference = parse_reference(reference)?;
        let host = reference.resolve_registry().split(':').next().unwrap_or_default();
        let address = host.parse::<IpAddr>().ok();
        check_addresses(host, &addresses_of(host).await)?;
        let local = host == "localhost" || address.is_some_and(|address| address.is_loopback());
        let auth = login.map_or(RegistryAuth::Anonymous, |login| {
            RegistryAuth::Basic(login.username, login.password)
        });
        let mut client = client(ClientProtocol::Https)?;
        if local
            && let Err(OciDistributionError::RequestError(_)) =
                client.auth(&reference, &auth, RegistryOperation::Pull).await
        {
            client = self::client(ClientProtocol::Http)?;
        }
        Ok(Self { client, reference, auth })
    }

    pub async fn resolve(&self) -> anyhow::Result<Artifact> {
        let manifest = self.document(&self.reference).await?;
        let parsed: OciImageManifest = serde_json::from_str(&manifest)
            .context("it is not a Wasm artifact, whose manifest has one layer")?;
        let mut layers = parsed.layers;
        if layers.len() > 1 {
            layers.retain(|layer| layer.media_type == WASM_LAYER);
        }
        let Ok([layer]) = <[_; 1]>::try_from(layers) else {
            bail!("it is not a Wasm artifact, which has one layer of type {WASM_LAYER}");
        };
        let pinned = self.reference.clone_with_digest(digest(manifest.as_bytes())).whole();
        Ok(Artifact { pinned, manifest, layer })
    }

    pub async fn pull(&self, artifact: &Artifact) -> anyhow::Result<Bytes> {
        let component = self.blob(&artifact.layer, MAX_COMPONENT_BYTES).await?;
        ensure!(component.starts_with(b"\0asm"), "its layer is not a raw WebAssembly component");
        Ok(component)
    }

    /// Whatever claims to be a signature of `artifact`, from both places where cosign puts one.
    pub async fn signatures(&self, artifact: &Artifact) -> Vec<ImageSignature> {
        let subject = digest(artifact.manifest.as_bytes());
        let tag = subject.replace(':', "-");
        let mut holders = vec![self.tagged(format!("{tag}.sig"))];
        let pinned = self.reference.clone_with_digest(subject);
        let referrers = match self.client.pull_referrers(&pinned, None).await {
            Ok(index) => Some(index),
            Err(_) => (self.document(&self.tagged(tag)).await.ok())
                .and_then(|index| serde_json::from_str::<OciImageIndex>(&index).ok()),
        };
        let referrers = referrers.into_iter().flat_map(|index| index.manifests);
        holders.extend(referrers.map(|entry| self.reference.clone_with_digest(entry.digest)));
        let mut found = Vec::new();
        for holder in holders.iter().take(MAX_SIGNATURES) {
            let manifest = self.document(holder).await.unwrap_or_default();
            let manifest: OciImageManifest = serde_json::from_str(&manifest).unwrap_or_default();
            for layer in manifest.layers.iter().take(MAX_SIGNATURES) {
                found.extend(self.signature(artifact, layer).await);
            }
        }
        found
    }

    /// Gives the reference by digest. `title` is the file name that `oras pull` uses.
    pub async fn push(&self, driver: &Driver, raw: Bytes, title: &str) -> anyhow::Result<String> {
        ensure!(self.reference.digest().is_none(), "push to a tag, not to a digest");
        let annotation = |key: &str, value: &str| {
            Some(BTreeMap::from([(format!("org.opencontainers.image.{key}"), value.to_owned())]))
        };
        let config = json!({
            "created": jiff::Timestamp::now().to_string(),
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [driver.digest()],
            "component": {"imports": driver.imports(), "exports": driver.exports()},
        });
        let config = Config::new(config.to_string(), WASM_CONFIG.into(), None);
        let layers = [ImageLayer::new(raw, WASM_LAYER.into(), annotation("title", title))];
        let version = annotation("version", &driver.description().version);
        let mut manifest = OciImageManifest::build(&layers, &config, version);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        let pushing =
            self.client.push(&self.reference, &layers, config, &self.auth, Some(manifest));
        pushing.await.map_err(explain)?;
        let artifact = self.resolve().await?;
        ensure!(
            artifact.layer.digest == driver.digest(),
            "the tag names another component already"
        );
        Ok(artifact.pinned)
    }

    async fn signature(&self, of: &Artifact, layer: &OciDescriptor) -> Option<ImageSignature> {
        let content = self.blob(layer, MAX_DOCUMENT_BYTES).await.ok()?;
        match layer.annotations.as_ref().and_then(|all| all.get(COSIGN_ANNOTATION)) {
            None => ImageSignature::from_bundle(&of.manifest, &content),
            Some(signature) => Some(ImageSignature {
                manifest: of.manifest.clone(),
                payload: String::from_utf8(content.into()).ok()?,
                payload_type: None,
                signature: signature.clone(),
            }),
        }
    }

    fn tagged(&self, tag: String) -> Reference {
        let (registry, repository) = (self.reference.registry(), self.reference.repository());
        Reference::with_tag(registry.to_owned(), repository.to_owned(), tag)
    }

    /// The client checks it against the reference's digest, if that has one.
    async fn document(&self, reference: &Reference) -> anyhow::Result<String> {
        let pulled = self.client.pull_manifest_raw(reference, &self.auth, &MANIFESTS).await;
        let (document, _) = pulled.map_err(explain)?;
        ensure!(document.len() <= MAX_DOCUMENT_BYTES, "its manifest is larger than 64 KiB");
        String::from_utf8(document.into()).context("its manifest is not text")
    }

    /// By digest alone: a descriptor's `urls` could lead anywhere.
    async fn blob(&self, layer: &OciDescriptor, limit: usize) -> anyhow::Result<Bytes> {
        let size = usize::try_from(layer.size).ok().filter(|size| *size <= limit);
        let size = size.with_context(|| format!("its layer is larger than {} MiB", limit >> 20))?;
        let pulled = self.client.pull_blob_stream(&self.reference, layer.digest.as_str()).await;
        let mut stream = pulled.map_err(explain)?.stream;
        let mut content = Vec::with_capacity(size);
        while let Some(chunk) = stream.try_next().await.context("cannot download its layer")? {
            ensure!(content.len() + chunk.len() <= size, "its layer is larger than it claims");
            content.extend_from_slice(&chunk);
        }
        ensure!(digest(&content) == layer.digest, "its layer does not match its digest");
        Ok(content.into())
    }
}

/// Empty if the name is unknown here, as it may be where a proxy resolves it.
async fn addresses_of(host: &str) -> Vec<IpAddr> {
    match tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((host, 0))).await {
        Ok(Ok(found)) => found.map(|address| address.ip()).collect(),
        _ => Vec::new(),
    }
}

fn check_addresses(host: &str, addresses: &[IpAddr]) -> anyhow::Result<()> {
    match addresses.iter().find(|address| is_forbidden_address(**address)) {
        Some(address) => bail!("{host} leads to {address}, a link-local or metadata address"),
        None => Ok(()),
    }
}

fn client(protocol: ClientProtocol) -> anyhow::Result<Client> {
    Ok(Client::try_from(ClientConfig {
        protocol,
        use_monolithic_push: true,
        connect_timeout: Some(Duration::from_secs(10)),
        read_timeout: Some(Duration::from_secs(120)),
        user_agent: concat!("rootstock/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    })?)
}

fn explain(error: OciDistributionError) -> anyhow::Error {
    match error {
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::AuthenticationFailure(_)
        | OciDistributionError::ServerError { code: 401 | 403, .. } => {
            anyhow!("the registry denied access; check the credentials")
        }
        OciDistributionError::RequestError(error) => {
            anyhow!("cannot reach the registry: {}", anyhow!(error).root_cause())
        }
        error => anyhow!("{}", error.to_string().chars().take(500).collect::<String>()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_link_local_address_rules_a_registry_out() {
        let [usual, link_local] = ["192.0.2.1", "169.254.0.1"].map(|it| it.parse().unwrap());
        assert!(check_addresses("registry.test", &[]).is_ok());
        assert!(check_addresses("registry.test", &[usual]).is_ok());
        let refusal = check_addresses("registry.test", &[usual, link_local]).unwrap_err();
        assert!(refusal.to_string().starts_with("registry.test leads to 169.254.0.1"));
    }
}
