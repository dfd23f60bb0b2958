//! Where the tests find the repository, what was built from it, and their tools.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use parking_lot::Mutex;
use rootstock_devcluster::assets::{cache_folder, on_path};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("a workspace").join(path)
}

/// The folder with upstream's `crds` and `examples`. Mark a test that reads it `#[ignore]`:
/// `make test` includes those if the folder lies beside the repository.
pub fn upstream() -> PathBuf {
    let folder = repository("../shared/upstream");
    assert!(folder.is_dir(), "{} is missing: see docs/testing.md", folder.display());
    folder
}

/// A program that `scripts/install-test-tools` installs, or one on the `PATH`.
pub fn tool(name: &str) -> PathBuf {
    let cache = cache_folder().expect("a cache folder");
    ["tools", "venv", "debian"]
        .into_iter()
        .map(|prefix| cache.join(prefix).join("bin").join(name))
        .find(|path| path.is_file())
        .or_else(|| on_path(name))
        .unwrap_or_else(|| panic!("{name} is missing: run scripts/install-test-tools"))
}

/// A path in the folder of the profile that the tests were built in, such as `target/debug`.
pub fn built(path: &str) -> PathBuf {
    let program = env::current_exe().expect("this program's path");
    let mut folders = program.ancestors().skip(1);
    folders.find(|folder| !folder.ends_with("deps")).expect("a profile's folder").join(path)
}

/// The `rootstock` binary as it was last built.
pub fn binary() -> PathBuf {
    let path = built("rootstock");
    assert!(path.is_file(), "{} is missing: run cargo build --workspace", path.display());
    path
}

/// The target folder for WASM.
pub fn guests_folder() -> PathBuf {
    built("").with_file_name("guests")
}

/// The component of a built-in driver: `aws`, `azure` or `fake`.
pub fn component(name: &str) -> PathBuf {
    let path = guests_folder().join(format!("wasm32-wasip2/guest/rootstock_driver_{name}.wasm"));
    assert!(path.is_file(), "{} is missing: run cargo build --workspace", path.display());
    path
}

pub fn component_bytes(name: &str) -> Vec<u8> {
    fs::read(component(name)).expect("a readable component")
}

/// Builds the crate in `folder` (relative to the repository, or absolute) as a component, and gives
/// a copy that no later build changes. `arguments` go to cargo, for features and the like.
pub fn build_guest(folder: impl AsRef<Path>, arguments: &[&str]) -> PathBuf {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _building = BUILDING.lock();
    let output = Command::new(env!("CARGO"))
        .current_dir(repository("").join(folder))
        .args(["build", "--profile=guest", "--target=wasm32-wasip2"])
        .args(profile_settings())
        .args(["--message-format=json-render-diagnostics", "--target-dir"])
        .arg(guests_folder())
        .args(arguments)
        .output()
        .expect("cargo starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let bytes = fs::read(last_component(&output.stdout).expect("a cdylib")).expect("its file");
    let copy = guests_folder().join(format!("{}.wasm", hex::encode(&Sha256::digest(&bytes)[..8])));
    if fs::read(&copy).ok().as_ref() != Some(&bytes) {
        fs::write(&copy, bytes).expect("a writable target folder");
    }
    copy
}

/// The workspace's profiles for guests, so that a crate outside it shares the drivers' builds.
fn profile_settings() -> Vec<String> {
    let manifest = fs::read_to_string(repository("Cargo.toml")).expect("the workspace's manifest");
    let settings = |table: &'static str| {
        let lines = manifest.lines().skip_while(move |line| *line != format!("[{table}]")).skip(1);
        lines
            .take_while(|line| !line.starts_with('['))
            .filter(|line| line.starts_with(char::is_alphabetic))
            .map(move |line| format!("--config={table}.{line}"))
    };
    settings("profile.release").chain(settings("profile.guest")).collect()
}

fn last_component(messages: &[u8]) -> Option<String> {
    let messages = serde_json::Deserializer::from_slice(messages).into_iter::<Value>().flatten();
    messages
        .filter_map(|message| message["filenames"].as_array().cloned())
        .flatten()
        .filter_map(|file| file.as_str().map(String::from))
        .filter(|file| file.ends_with(".wasm"))
        .last()
}
