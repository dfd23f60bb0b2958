//! Finds etcd and kube-apiserver, or installs them once.

mod envtest;

use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use envtest::Release;

use crate::process::Process;

const NEEDED: [&str; 2] = ["etcd", "kube-apiserver"];
const CONDA_PACKAGES: [&str; 3] = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"];

/// Where the control plane's programs may come from, in the order in which they are tried.
#[derive(Clone, Debug)]
pub struct Sources {
    /// A folder that the user named. If it is incomplete, nothing else is tried.
    pub given: Option<PathBuf>,
    pub cache: PathBuf,
    pub micromamba: Option<PathBuf>,
    pub envtest: Option<Release>,
}

/// `rootstock` in `XDG_CACHE_HOME`, or in `~/.cache`.
pub fn cache_folder() -> Result<PathBuf> {
    let base = variable("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
    Ok(base.context("there is no home folder: set XDG_CACHE_HOME")?.join("rootstock"))
}

/// The first program of that name on the `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|p| p.is_file())
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn ensure_complete(folder: &Path) -> Result<()> {
    for name in NEEDED {
        ensure!(folder.join(name).is_file(), "{} has no {name}", folder.display());
    }
    Ok(())
}

impl Sources {
    pub fn from_environment() -> Result<Self> {
        Ok(Self {
            given: variable("KUBEBUILDER_ASSETS"),
            cache: cache_folder()?,
            micromamba: on_path("micromamba"),
            envtest: Release::for_this_platform(),
        })
    }

    /// The folder that holds the programs. `progress` hears of anything that takes long.
    pub async fn locate(&self, progress: impl Fn(&str)) -> Result<PathBuf> {
        if let Some(given) = &self.given {
            ensure_complete(given).context("KUBEBUILDER_ASSETS")?;
            return Ok(std::path::absolute(given)?);
        }
        if let Some(found) = self.cached() {
            return Ok(found);
        }
        let _lock = self.lock().await.with_context(|| {
            format!("cannot install etcd and kube-apiserver into {}", self.cache.display())
        })?;
        match self.cached() {
            Some(found) => Ok(found),
            None => self.install(progress).await,
        }
    }

    /// `tools` is where the test suite keeps its programs. A stamp marks a finished installation.
    fn cached(&self) -> Option<PathBuf> {
        ["control-plane", "tools"]
            .map(|name| self.cache.join(name))
            .into_iter()
            .filter(|prefix| prefix.join(".installed").exists())
            .map(|prefix| prefix.join("bin"))
            .find(|folder| ensure_complete(folder).is_ok())
    }

    async fn lock(&self) -> Result<File> {
        fs::create_dir_all(&self.cache)?;
        let file = File::create(self.cache.join("control-plane.lock"))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(200)).await
                }
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    async fn install(&self, progress: impl Fn(&str)) -> Result<PathBuf> {
        let prefix = self.cache.join("control-plane");
        let conda = match self.install_with_micromamba(&prefix, &progress).await {
            Ok(folder) => return Ok(folder),
            Err(error) => error,
        };
        let envtest = match self.install_envtest(&prefix, &progress).await {
            Ok(folder) => return Ok(folder),
            Err(error) => error,
        };
        bail!(
            "cannot get etcd and kube-apiserver.\n  micromamba: {conda:#}\n  envtest: {envtest:#}\n\
             Put both programs in one folder and name it in KUBEBUILDER_ASSETS \
             (`setup-envtest use -p path` prints such a folder), or install micromamba."
        )
    }

    async fn install_with_micromamba(
        &self,
        prefix: &Path,
        progress: &impl Fn(&str),
    ) -> Result<PathBuf> {
        let micromamba = self.micromamba.as_ref().context("not on the PATH")?;
        progress("Installing etcd and kube-apiserver with micromamba, this once");
        let log = self.cache.join("micromamba.log");
        let _ = fs::remove_file(&log);
        let _ = fs::remove_dir_all(prefix);
        let mut command = Command::new(micromamba);
        command.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel=conda-forge",
        ]);
        command.arg("--prefix").arg(prefix).args(CONDA_PACKAGES);
        let mut process = Process::spawn(&mut command, &log)?;
        let status = process.wait(Duration::from_secs(1800)).await.context("it took too long")?;
        ensure!(status.success(), "{status}, see {}", log.display());
        stamp(prefix)
    }

    async fn install_envtest(&self, prefix: &Path, progress: &impl Fn(&str)) -> Result<PathBuf> {
        let release = self.envtest.as_ref().context("there is no release for this platform")?;
        progress(&format!("Downloading {}, this once", release.url));
        let _ = fs::remove_dir_all(prefix);
        release.install(&prefix.join("bin")).await?;
        stamp(prefix)
    }
}

fn stamp(prefix: &Path) -> Result<PathBuf> {
    let folder = prefix.join("bin");
    ensure_complete(&folder)?;
    fs::write(prefix.join(".installed"), "")?;
    Ok(folder)
}
