//! Gets a component's bytes, from a ConfigMap, a kept copy or a registry, and checks who signed it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use bytes::Bytes;
use rootstock_sandbox::{digest, unpack};

use super::copies::Copies;
use super::records::fits;
use super::registry::{Repository, parse_reference};
use super::signature::{ImageSignature, Keys};
use super::{ControlCluster, DriverSpec, KeptRevision, Refusal, Revision, pack};

const PULL_TIMEOUT: Duration = Duration::from_secs(300);

/// A component that may be compiled.
pub struct Obtained {
    pub raw: Bytes,
    pub image: Option<String>,
    pub image_signature: Option<ImageSignature>,
}

pub struct Sources {
    pub cluster: ControlCluster,
    pub keys: Option<Arc<Keys>>,
    pub copies: Option<Copies>,
}

impl Sources {
    /// None if `spec` asks for the built-in driver.
    pub async fn obtain(
        &self,
        spec: &DriverSpec,
        history: &[KeptRevision],
    ) -> Result<Option<Obtained>, Refusal> {
        if let Some(bytes) = spec.component.clone() {
            let raw = blocking(|| unpack(bytes)).await?.map_err(Refusal::lasting)?;
            let obtained = Obtained { raw, image: None, image_signature: None };
            self.check_signature(spec, &obtained).map_err(Refusal::lasting)?;
            return Ok(Some(obtained));
        }
        let Some(image) = &spec.settings.image else { return Ok(None) };
        if let Some(copy) = self.kept_image(image, history).await
            && self.check_signature(spec, &copy).is_ok()
        {
            return Ok(Some(copy));
        }
        let pulled = tokio::time::timeout(PULL_TIMEOUT, self.pull(image, spec)).await;
        let pulled = pulled.unwrap_or_else(|_| Err(anyhow!("the registry is too slow")));
        pulled.with_context(|| format!("image {image}")).map(Some).map_err(Refusal::passing)
    }

    /// Gives the bytes for the revision's Secret. If they do not fit, they go to the cache folder.
    pub async fn store(&self, revision: &Revision, raw: Bytes) -> Option<Bytes> {
        let (revision, copies) = (revision.clone(), self.copies.clone());
        let store = move || {
            let packed = pack(&raw).filter(|packed| fits(&revision, packed));
            if packed.is_none()
                && let Some(Err(error)) = copies.map(|copies| copies.write(&digest(&raw), &raw))
            {
                tracing::warn!("cannot keep a copy of the driver in --driver-cache-dir: {error}");
            }
            packed
        };
        blocking(store).await.ok()?
    }

    /// From the revision's Secret or the cache folder, and only if it has the kept digest.
    pub async fn copy_of(&self, kept: &KeptRevision) -> Option<Bytes> {
        let wanted = kept.revision.as_ref()?.component.as_ref()?.digest.clone();
        let (packed, copies) = (kept.packed.clone(), self.copies.clone());
        let read = move || {
            let genuine = |raw: &Bytes| digest(raw) == wanted;
            let from_secret = packed.and_then(|packed| unpack(packed).ok()).filter(genuine);
            from_secret.or_else(|| copies?.read(&wanted).filter(genuine))
        };
        blocking(read).await.ok()?
    }

    /// A reference by digest that has served before needs no registry.
    async fn kept_image(&self, image: &str, history: &[KeptRevision]) -> Option<Obtained> {
        let reference = parse_reference(image).ok()?;
        let pinned = Some(reference.clone_with_digest(reference.digest()?.to_owned()).whole());
        let (kept, component) = history.iter().rev().find_map(|kept| {
            let component = kept.revision.as_ref()?.component.as_ref()?;
            (component.image == pinned).then_some((kept, component))
        })?;
        let image_signature = component.image_signature.clone();
        Some(Obtained { raw: self.copy_of(kept).await?, image: pinned, image_signature })
    }

    async fn pull(&self, image: &str, spec: &DriverSpec) -> anyhow::Result<Obtained> {
        let mut login = None;
        if let Some(name) = &spec.settings.pull_secret {
            login = Some(self.cluster.pull_credentials(name, image).await?);
        }
        let registry = Repository::connect(image, login).await?;
        let artifact = registry.resolve().await?;
        let mut image_signature = None;
        if let Some(keys) = &self.keys {
            let is_valid = |it: &ImageSignature| keys.signed_image(&artifact.layer.digest, it);
            image_signature = registry.signature(&artifact, is_valid).await;
            anyhow::ensure!(
                image_signature.is_some() || spec.signature.is_some(),
                "the registry shows no signature by the key in --driver-public-key, \
                 and there is no driver.sig"
            );
        }
        let raw = registry.pull(&artifact).await?;
        let obtained = Obtained { raw, image: Some(artifact.pinned), image_signature };
        self.check_signature(spec, &obtained)?;
        Ok(obtained)
    }

    fn check_signature(&self, spec: &DriverSpec, obtained: &Obtained) -> anyhow::Result<()> {
        let Some(keys) = &self.keys else { return Ok(()) };
        let by_image = |proof| keys.signed_image(&digest(&obtained.raw), proof);
        match &spec.signature {
            _ if obtained.image_signature.as_ref().is_some_and(by_image) => Ok(()),
            Some(signature) if keys.signed_component(&obtained.raw, signature) => Ok(()),
            Some(_) => Err(anyhow!(
                "driver.sig is no signature of the unpacked component by the key in \
                 --driver-public-key"
            )),
            None => {
                Err(anyhow!("--driver-public-key demands a signature, but there is no driver.sig"))
            }
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(Refusal::passing)
}
