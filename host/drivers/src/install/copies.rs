//! Components that are too large for a Secret, in `--driver-cache-dir`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bytes::Bytes;

use super::records::KEPT_REVISIONS;
use crate::route::Route;

/// One route's folder. Its functions block.
#[derive(Clone)]
pub struct Copies(PathBuf);

impl Copies {
    pub fn new(cache_dir: &Path, route: &Route) -> Self {
        let canary = route.canary.as_ref().map(|name| format!("+{name}")).unwrap_or_default();
        Self(cache_dir.join(format!("{}-{}{canary}", route.layer, route.provider)))
    }

    /// The caller checks the content against the digest.
    pub fn read(&self, digest: &str) -> Option<Bytes> {
        rootstock_sandbox::read_component(&self.path(digest)).ok()
    }

    pub fn write(&self, digest: &str, component: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        // Replicas may share the folder, and must never see half a file.
        let partial = self.0.join(format!("{:016x}.partial", fastrand::u64(..)));
        fs::write(&partial, component)
            .and_then(|()| fs::rename(&partial, self.path(digest)))
            .inspect_err(|_| drop(fs::remove_file(&partial)))?;
        self.prune()
    }

    fn prune(&self) -> io::Result<()> {
        let dated =
            |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
        let mut files: Vec<_> = fs::read_dir(&self.0)?.flatten().filter_map(dated).collect();
        files.sort();
        files.iter().rev().skip(KEPT_REVISIONS).try_for_each(|(_, path)| fs::remove_file(path))
    }

    fn path(&self, digest: &str) -> PathBuf {
        let name = digest.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        self.0.join(name + ".wasm")
    }
}
