//! Getting etcd and kube-apiserver. The envtest release is a server on loopback.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use rootstock_devcluster::assets::{Release, Sources};
use rootstock_tests::harness::*;
use sha2::{Digest, Sha512};

const ALL: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];

fn archive(programs: &[&str]) -> Vec<u8> {
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut archive = tar::Builder::new(gzip);
    for program in programs {
        let script = format!("#!/bin/sh\necho {program}\n");
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        header.set_size(script.len() as u64);
        let path = format!("controller-tools/envtest/{program}");
        archive.append_data(&mut header, path, script.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

struct Setup {
    sources: Sources,
    downloads: Arc<AtomicUsize>,
    folder: Scratch,
}

impl Setup {
    /// Serves the archive behind a redirect, as GitHub does.
    async fn serving(archive: Vec<u8>) -> Self {
        let sha512 = hex::encode(Sha512::digest(&archive));
        let downloads = Arc::new(AtomicUsize::new(0));
        let counter = downloads.clone();
        let download = move || {
            counter.fetch_add(1, Ordering::SeqCst);
            std::future::ready(archive.clone())
        };
        let router = Router::new()
            .route("/release", get(async || Redirect::temporary("/blob")))
            .route("/blob", get(download));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/release", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        let folder = Scratch::new().unwrap();
        let (cache, envtest) = (folder.path().join("cache"), Some(Release { url, sha512 }));
        Self {
            sources: Sources { given: None, cache, micromamba: None, envtest },
            downloads,
            folder,
        }
    }

    fn with_micromamba(&mut self, script: &str) {
        // Written by another process: a file that this one has open for writing cannot be run.
        let source = self.folder.write("source", format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
        let program = self.folder.path().join("micromamba");
        assert!(
            std::process::Command::new("cp").arg(source).arg(&program).status().unwrap().success()
        );
        self.sources.micromamba = Some(program);
    }

    async fn locate(&self) -> Result<PathBuf, String> {
        self.sources.locate(|_| {}).await.map_err(|error| format!("{error:#}"))
    }

    fn downloads(&self) -> usize {
        self.downloads.load(Ordering::SeqCst)
    }
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
}

#[tokio::test]
async fn the_release_is_downloaded_once_even_by_two_at_a_time() {
    let setup = Setup::serving(archive(&ALL)).await;
    let (first, second) = tokio::join!(setup.locate(), setup.locate());
    assert_eq!(first, second);
    assert_eq!(first, setup.locate().await);
    assert!(ALL.iter().all(|program| is_executable(&first.as_ref().unwrap().join(program))));
    assert_eq!(setup.downloads(), 1);
}

#[tokio::test]
async fn a_download_with_another_checksum_is_not_unpacked() {
    let mut setup = Setup::serving(archive(&ALL)).await;
    setup.sources.envtest.as_mut().unwrap().sha512 = hex::encode(Sha512::digest("other"));
    let error = setup.locate().await.unwrap_err();
    assert!(error.contains("checksum"), "{error}");
    assert!(!setup.sources.cache.join("control-plane").exists());
}

#[tokio::test]
async fn an_incomplete_archive_is_never_taken_for_an_installation() {
    let setup = Setup::serving(archive(&["etcd"])).await;
    for _ in 0..2 {
        assert!(setup.locate().await.unwrap_err().contains("has no kube-apiserver"));
    }
    assert_eq!(setup.downloads(), 2);
}

#[tokio::test]
async fn micromamba_is_preferred_to_the_download() {
    let mut setup = Setup::serving(archive(&ALL)).await;
    setup.with_micromamba(
        r#"while [ "$1" != --prefix ]; do shift; done
           mkdir -p "$2/bin" && touch "$2/bin/etcd" "$2/bin/kube-apiserver""#,
    );
    assert!(setup.locate().await.unwrap().join("etcd").exists());
    assert_eq!(setup.downloads(), 0);
}

#[tokio::test]
async fn the_download_stands_in_for_a_failing_micromamba() {
    let mut setup = Setup::serving(archive(&ALL)).await;
    setup.with_micromamba("exit 1");
    assert!(is_executable(&setup.locate().await.unwrap().join("etcd")));
}

#[tokio::test]
async fn when_all_fails_the_error_says_why_and_what_to_do() {
    let mut setup = Setup::serving(archive(&ALL)).await;
    setup.sources.envtest.as_mut().unwrap().url += "-missing";
    let error = setup.locate().await.unwrap_err();
    for part in ["micromamba: not on the PATH", "404", "KUBEBUILDER_ASSETS"] {
        assert!(error.contains(part), "{error}");
    }
}

#[tokio::test]
async fn a_given_folder_is_used_or_refused_but_never_replaced() {
    let mut setup = Setup::serving(archive(&ALL)).await;
    setup.sources.given = Some(setup.folder.path().into());
    setup.folder.write("etcd", "").unwrap();
    let error = setup.locate().await.unwrap_err();
    assert!(
        error.starts_with("KUBEBUILDER_ASSETS") && error.ends_with("no kube-apiserver"),
        "{error}"
    );
    setup.folder.write("kube-apiserver", "").unwrap();
    assert_eq!(setup.locate().await.unwrap(), setup.folder.path());
    assert_eq!(setup.downloads(), 0);
}
