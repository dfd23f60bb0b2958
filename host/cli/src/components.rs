//! Driver components in files and in the binary. `build.rs` compiles the built-in ones.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use bytes::Bytes;
use rootstock_drivers::BuiltIn;
use rootstock_sandbox::{Driver, PageAligned, Precompiled, Sandbox, read_component};

macro_rules! built_ins {
    ($($provider:literal: $component:literal $code:literal),*) => {
        pub static BUILT_INS: &[BuiltIn] =
            &[$(BuiltIn { provider: $provider, component: include_bytes!($component) }),*];
        static CODE: &[&PageAligned<[u8]>] = &[$(&PageAligned(*include_bytes!($code))),*];
    };
}

include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

#[allow(unsafe_code)]
pub fn use_precompiled() {
    let pairs = BUILT_INS.iter().zip(CODE);
    let all = pairs.map(|(it, code)| Precompiled { component: it.component, code }).collect();
    // SAFETY: `build.rs` has made the code, with the wasmtime of the same lock file.
    unsafe { rootstock_sandbox::use_precompiled(all) }
}

/// Known without compiling it. Only the fake cloud has no credentials.
pub fn has_held_credentials(built_in: &str) -> bool {
    built_in != "fake"
}

/// What upstream's providers obey in the pod's environment, and so a switch must not drop.
pub fn inherited_env() -> BTreeMap<String, BTreeMap<String, String>> {
    inherited_env_from(|name| env::var(name).ok())
}

pub fn inherited_env_from(
    variable: impl Fn(&str) -> Option<String>,
) -> BTreeMap<String, BTreeMap<String, String>> {
    let names = [
        "AWS_ENDPOINT_URL",
        "AWS_ENDPOINT_URL_EC2",
        "AWS_ENDPOINT_URL_STS",
        "AWS_USE_DUALSTACK_ENDPOINT",
        "AWS_USE_FIPS_ENDPOINT",
    ];
    let set = names.into_iter().filter_map(|name| Some((name.into(), variable(name)?)));
    [("aws".into(), set.collect())].into()
}

pub fn inherited_roots() -> Result<Vec<u8>> {
    let Some(path) = env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()) else {
        return Ok(Vec::new());
    };
    fs::read(&path).with_context(|| format!("AWS_CA_BUNDLE: cannot read {}", path.display()))
}

pub fn built_in(provider: &str) -> Option<&'static [u8]> {
    BUILT_INS.iter().find(|it| it.provider.eq_ignore_ascii_case(provider)).map(|it| it.component)
}

/// The driver in a file, and the unpacked component.
pub async fn load_file(sandbox: &Sandbox, path: &Path) -> Result<(Driver, Bytes)> {
    let load = async {
        let raw = read_component(path)?;
        anyhow::Ok((sandbox.load(raw.clone()).await?, raw))
    };
    load.await.with_context(|| format!("cannot use {}", path.display()))
}

/// The component in a file or, if there is none, the built-in driver of that name.
pub async fn load_named(sandbox: &Sandbox, name: &Path) -> Result<(Driver, Bytes)> {
    match name.to_str().and_then(built_in) {
        Some(component) if !name.is_file() => {
            Ok((sandbox.load(component).await?, component.into()))
        }
        _ => load_file(sandbox, name).await,
    }
}
