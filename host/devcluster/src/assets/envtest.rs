//! The archives of etcd, kube-apiserver and kubectl that controller-tools publishes.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha512};

const DOWNLOADS: &str = "https://github.com/kubernetes-sigs/controller-tools/releases/download";
const VERSION: &str = "v1.34.1";
const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];
const MAX_ARCHIVE_BYTES: usize = 512 << 20;

/// An archive and the checksum that it must have.
#[derive(Clone, Debug)]
pub struct Release {
    pub url: String,
    /// In hexadecimal.
    pub sha512: String,
}

impl Release {
    /// The checksums are those of `envtest-releases.yaml` in kubernetes-sigs/controller-tools.
    pub(super) fn for_this_platform() -> Option<Self> {
        let (platform, sha512) = match (OS, ARCH) {
            ("linux", "x86_64") => (
                "linux-amd64",
                "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
            ),
            ("linux", "aarch64") => (
                "linux-arm64",
                "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
            ),
            ("macos", "x86_64") => (
                "darwin-amd64",
                "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
            ),
            ("macos", "aarch64") => (
                "darwin-arm64",
                "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
            ),
            _ => return None,
        };
        let url = format!("{DOWNLOADS}/envtest-{VERSION}/envtest-{VERSION}-{platform}.tar.gz");
        Some(Self { url, sha512: sha512.to_owned() })
    }

    /// Nothing is unpacked unless the checksum is right.
    pub(super) async fn install(&self, folder: &Path) -> Result<()> {
        let archive = self.download().await?;
        let found = hex::encode(Sha512::digest(&archive));
        ensure!(found == self.sha512, "the download's checksum is {found}, not {}", self.sha512);
        unpack(&archive, folder).context("cannot unpack the download")
    }

    async fn download(&self) -> Result<Vec<u8>> {
        let client = crate::api::http_client()
            .connect_timeout(Duration::from_secs(20))
            .read_timeout(Duration::from_secs(60))
            .build()?;
        let mut response = client.get(&self.url).send().await?.error_for_status()?;
        let mut archive = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            archive.extend_from_slice(&chunk);
            ensure!(archive.len() <= MAX_ARCHIVE_BYTES, "the download is over 512 MiB");
        }
        Ok(archive)
    }
}

fn unpack(archive: &[u8], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if let Some(name) = PROGRAMS.iter().find(|name| path.ends_with(name))
            && entry.header().entry_type().is_file()
        {
            entry.unpack(folder.join(name))?;
        }
    }
    Ok(())
}
