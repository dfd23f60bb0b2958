//! Components in OCI registries, in the CNCF Wasm artifact layout.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use oci_spec::distribution::Reference;
use reqwest::header::LINK;
use reqwest::{Method, Url};
use rootstock_sandbox::{Driver, MAX_COMPONENT_BYTES, digest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Credentials;
use super::registry_client::{RegistryClient, location, read};
use super::signature::ImageSignature;

const WASM_LAYER: &str = "application/wasm";
const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const COSIGN_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const MAX_DOCUMENT_BYTES: usize = 64 << 10;
/// What registries accept for a list of signatures or referrers.
const MAX_LIST_BYTES: usize = 4 << 20;

pub fn parse_reference(text: &str) -> Result<Reference> {
    let shown: String = text.chars().take(300).collect();
    text.strip_prefix("oci://").unwrap_or(text).parse().map_err(|error| {
        anyhow!("{shown:?} is not a reference such as registry.example/driver:1.0: {error}")
    })
}

/// As `REGISTRY/PATH`, by which logins are chosen.
pub fn repository_of(image: &str) -> Result<String> {
    let reference = parse_reference(image)?;
    Ok(format!("{}/{}", reference.registry(), reference.repository()))
}

/// One repository.
pub struct Repository {
    client: RegistryClient,
    reference: Reference,
}

/// A manifest that names one component.
pub struct Artifact {
    /// The reference by the manifest's digest.
    pub pinned: String,
    manifest: String,
    pub(super) layer: Descriptor,
}

/// A manifest or an index.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    layers: Vec<Descriptor>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Descriptor {
    pub digest: String,
    media_type: String,
    artifact_type: String,
    size: usize,
    annotations: Option<BTreeMap<String, String>>,
}

impl Repository {
    pub async fn connect(reference: &str, login: Option<Credentials>) -> Result<Self> {
        let reference = parse_reference(reference)?;
        Ok(Self { client: RegistryClient::connect(&reference, login).await?, reference })
    }

    pub async fn resolve(&self) -> Result<Artifact> {
        let response = self.client.get(self.manifest_url()?).await?;
        let manifest =
            read(response, MAX_DOCUMENT_BYTES, "its manifest is larger than 64 KiB").await?;
        let found = digest(&manifest);
        ensure!(
            self.reference.digest().is_none_or(|it| it == found),
            "its manifest does not match its digest"
        );
        let mut layers = serde_json::from_slice::<Document>(&manifest).unwrap_or_default().layers;
        if layers.len() > 1 {
            layers.retain(|layer| layer.media_type == WASM_LAYER);
        }
        let Ok([layer]) = <[_; 1]>::try_from(layers) else {
            bail!("it is not a Wasm artifact, which has one layer of type {WASM_LAYER}");
        };
        let manifest = String::from_utf8(manifest.into()).context("its manifest is not text")?;
        Ok(Artifact { pinned: self.reference.clone_with_digest(found).whole(), manifest, layer })
    }

    pub async fn pull(&self, artifact: &Artifact) -> Result<Bytes> {
        let component = self.blob(&artifact.layer, MAX_COMPONENT_BYTES).await?;
        ensure!(component.starts_with(b"\0asm"), "its layer is not a raw WebAssembly component");
        Ok(component)
    }

    /// The first that `is_valid`, from both places where cosign puts signatures.
    pub async fn signature(
        &self,
        of: &Artifact,
        is_valid: impl Fn(&ImageSignature) -> bool,
    ) -> Option<ImageSignature> {
        let subject = digest(of.manifest.as_bytes());
        let tag = self.client.url(&format!("manifests/{}", subject.replace(':', "-"))).ok()?;
        let tagged = Url::parse(&format!("{tag}.sig")).ok()?;
        if let Some(found) = self.signature_in(tagged, of, &is_valid).await {
            return Some(found);
        }
        let mut page = match self.list(self.by_digest("referrers", &subject).ok()?).await {
            Some(page) => page,
            None => self.list(tag).await?,
        };
        loop {
            let mut referrers = page.0.manifests.unwrap_or_default();
            referrers.sort_by_key(|it| {
                !["sigstore", "cosign"].iter().any(|word| it.artifact_type.contains(word))
            });
            for referrer in referrers {
                let Ok(holder) = self.by_digest("manifests", &referrer.digest) else { continue };
                if let Some(found) = self.signature_in(holder, of, &is_valid).await {
                    return Some(found);
                }
            }
            page = self.list(page.1?).await?;
        }
    }

    /// Gives the reference by digest. `title` is the file name that `oras pull` uses.
    pub async fn push(&self, driver: &Driver, raw: Bytes, title: &str) -> Result<String> {
        ensure!(self.reference.digest().is_none(), "push to a tag, not to a digest");
        let config = json!({
            "created": jiff::Timestamp::now().to_string(),
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [driver.digest()],
            "component": {"imports": driver.imports(), "exports": driver.exports()},
        });
        let mut layer = self.push_blob(WASM_LAYER, raw).await?;
        layer["annotations"] = json!({"org.opencontainers.image.title": title});
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.push_blob(WASM_CONFIG, config.to_string().into()).await?,
            "layers": [layer],
            "annotations": {"org.opencontainers.image.version": driver.description().version},
        });
        self.client
            .send(Method::PUT, self.manifest_url()?, MANIFEST, manifest.to_string().into())
            .await?;
        let artifact = self.resolve().await?;
        ensure!(
            artifact.layer.digest == driver.digest(),
            "the tag names another component already"
        );
        Ok(artifact.pinned)
    }

    /// Gives its descriptor.
    async fn push_blob(&self, media_type: &str, content: Bytes) -> Result<Value> {
        let (digest, size, octets) = (digest(&content), content.len(), "application/octet-stream");
        let begun = self.client.send(
            Method::POST,
            self.client.url("blobs/uploads/")?,
            octets,
            Bytes::new(),
        );
        let mut upload = location(&begun.await?)?;
        upload.query_pairs_mut().append_pair("digest", &digest);
        self.client.send(Method::PUT, upload, octets, content).await?;
        Ok(json!({"mediaType": media_type, "digest": digest, "size": size}))
    }

    async fn signature_in(
        &self,
        holder: Url,
        of: &Artifact,
        is_valid: &impl Fn(&ImageSignature) -> bool,
    ) -> Option<ImageSignature> {
        for layer in self.list(holder).await?.0.layers {
            let Ok(content) = self.blob(&layer, MAX_DOCUMENT_BYTES).await else { continue };
            let found = match layer.annotations.unwrap_or_default().remove(COSIGN_ANNOTATION) {
                None => ImageSignature::from_bundle(&of.manifest, &content),
                Some(signature) => {
                    String::from_utf8(content.into()).ok().map(|payload| ImageSignature {
                        manifest: of.manifest.clone(),
                        payload,
                        payload_type: None,
                        signature,
                    })
                }
            };
            if found.as_ref().is_some_and(is_valid) {
                return found;
            }
        }
        None
    }

    /// With the address of its next page, if it has one.
    async fn list(&self, url: Url) -> Option<(Document, Option<Url>)> {
        let response = self.client.get(url).await.ok()?;
        let link = response.headers().get(LINK).and_then(|link| link.to_str().ok());
        let next = link.and_then(|link| response.url().join(link.split(['<', '>']).nth(1)?).ok());
        let content = read(response, MAX_LIST_BYTES, "the list is larger than 4 MiB").await.ok()?;
        Some((serde_json::from_slice(&content).ok()?, next))
    }

    /// By digest alone: a descriptor's `urls` could lead anywhere.
    async fn blob(&self, layer: &Descriptor, limit: usize) -> Result<Bytes> {
        ensure!(layer.size <= limit, "its layer is larger than {} MiB", limit >> 20);
        let response = self.client.get(self.by_digest("blobs", &layer.digest)?).await?;
        let content = read(response, layer.size, "its layer is larger than it claims").await?;
        ensure!(digest(&content) == layer.digest, "its layer does not match its digest");
        Ok(content)
    }

    fn manifest_url(&self) -> Result<Url> {
        let name = self.reference.digest().or(self.reference.tag()).unwrap_or("latest");
        self.client.url(&format!("manifests/{name}"))
    }

    fn by_digest(&self, folder: &str, digest: &str) -> Result<Url> {
        let is_sha256 = digest.strip_prefix("sha256:").is_some_and(|it| hex::decode(it).is_ok());
        ensure!(is_sha256, "it names a digest that is no SHA-256");
        self.client.url(&format!("{folder}/{digest}"))
    }
}
