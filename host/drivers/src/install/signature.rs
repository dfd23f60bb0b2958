//! cosign's signatures, checked against the operator's keys alone: no certificate, no log.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use p256::ecdsa::{Signature, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

const PEM_END: &str = "-----END PUBLIC KEY-----";
const IN_TOTO: &str = "application/vnd.in-toto+json";
/// Tells a signature from other attestations by the same key, such as a failed scan.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// Any one of them is enough, so that a key can be rotated.
pub struct Keys(Vec<VerifyingKey>);

/// What `cosign sign` left in a registry, with all that is needed to check it again offline.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageSignature {
    /// The artifact's manifest, which names the component.
    pub manifest: String,
    /// JSON that names the manifest.
    pub payload: String,
    /// Set if the payload was signed in a DSSE envelope.
    pub payload_type: Option<String>,
    /// Base64.
    pub signature: String,
}

impl Keys {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || Self::parse(&std::fs::read_to_string(path)?);
        read().with_context(|| format!("cannot use the driver public key {}", path.display()))
    }

    fn parse(pem: &str) -> anyhow::Result<Self> {
        let wrong = || anyhow!("it is not an ECDSA P-256 public key in PEM form, as cosign.pub is");
        let blocks = pem.split_inclusive(PEM_END).map(str::trim).filter(|block| !block.is_empty());
        let keys = blocks.map(|block| block.parse().map_err(|_| wrong()));
        let keys: Vec<VerifyingKey> = keys.collect::<Result<_, _>>()?;
        ensure!(!keys.is_empty(), wrong());
        Ok(Self(keys))
    }

    /// `text` is what `cosign sign-blob` wrote: a signature in base64, or a bundle.
    pub fn signed_component(&self, component: &[u8], text: &str) -> bool {
        let bundle: Value = serde_json::from_str(text).unwrap_or_default();
        let signature = (bundle["messageSignature"]["signature"].as_str())
            .or(bundle["base64Signature"].as_str())
            .unwrap_or(text);
        self.signed(component, signature)
    }

    pub fn signed_image(&self, component_digest: &str, proof: &ImageSignature) -> bool {
        let json = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
        let (manifest, payload) = (json(&proof.manifest), json(&proof.payload));
        let hash = hex::encode(Sha256::digest(&proof.manifest));
        let (message, names_manifest) = match proof.payload_type.as_deref() {
            None => (
                proof.payload.clone(),
                payload["critical"]["image"]["docker-manifest-digest"] == format!("sha256:{hash}"),
            ),
            Some(kind) => (
                format!("DSSEv1 {} {kind} {} {}", kind.len(), proof.payload.len(), proof.payload),
                kind == IN_TOTO
                    && payload["predicateType"] == SIGN_PREDICATE
                    && items(&payload["subject"]).any(|it| it["digest"]["sha256"] == hash),
            ),
        };
        names_manifest
            && items(&manifest["layers"]).any(|layer| layer["digest"] == component_digest)
            && self.signed(message.as_bytes(), &proof.signature)
    }

    fn signed(&self, message: &[u8], signature: &str) -> bool {
        let der = STANDARD.decode(signature.trim()).unwrap_or_default();
        let hash = Sha256::digest(message);
        Signature::from_der(&der).is_ok_and(|signature| {
            self.0.iter().any(|key| key.verify_prehash(&hash, &signature).is_ok())
        })
    }
}

impl ImageSignature {
    /// From a Sigstore bundle, which is how cosign 3 stores a signature.
    pub fn from_bundle(manifest: &str, bundle: &[u8]) -> Option<Self> {
        let bundle: Value = serde_json::from_slice(bundle).ok()?;
        let envelope = &bundle["dsseEnvelope"];
        Some(Self {
            manifest: manifest.to_owned(),
            payload: String::from_utf8(STANDARD.decode(envelope["payload"].as_str()?).ok()?)
                .ok()?,
            payload_type: Some(envelope["payloadType"].as_str()?.to_owned()),
            signature: envelope["signatures"][0]["sig"].as_str()?.to_owned(),
        })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
