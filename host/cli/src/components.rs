//! Driver components in files and in the binary. `build.rs` compiles the built-in ones.

use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use rootstock_drivers::BuiltIn;
use rootstock_sandbox::{Driver, Sandbox, read_component};

macro_rules! built_in {
    ($provider:literal) => {
        BuiltIn {
            provider: $provider,
            component: include_bytes!(concat!(env!("OUT_DIR"), "/", $provider, ".wasm")),
        }
    };
}

pub static BUILT_INS: [BuiltIn; 3] = [built_in!("aws"), built_in!("azure"), built_in!("fake")];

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
