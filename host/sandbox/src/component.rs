//! A component's bytes: reading, unpacking and naming them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};

pub const MAX_COMPONENT_BYTES: usize = 64 << 20;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const WASM_MAGIC: &[u8] = b"\0asm";
const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// Reads a raw or gzipped component and unpacks it.
pub fn read_component(path: &Path) -> Result<Bytes> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| one_past_the_limit(file).read_to_end(&mut bytes))
        .map_err(|cause| anyhow!("cannot read {}: {cause}", path.display()))?;
    unpack(bytes.into())
}

/// The raw component in `bytes`, which may be gzipped.
pub fn unpack(bytes: Bytes) -> Result<Bytes> {
    check_size(bytes.len())?;
    let raw = if bytes.starts_with(GZIP_MAGIC) { gunzip(&bytes)? } else { bytes };
    ensure!(
        !raw.starts_with(CORE_MODULE_HEADER),
        "a core WebAssembly module, not a component; build it for the target wasm32-wasip2"
    );
    ensure!(raw.starts_with(WASM_MAGIC), "not a WebAssembly component");
    Ok(raw)
}

/// `sha256:` and 64 hexadecimal digits.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Measures first, so that a gzip bomb costs no memory.
fn gunzip(packed: &[u8]) -> Result<Bytes> {
    let reader = || one_past_the_limit(MultiGzDecoder::new(packed));
    let damaged = |cause| anyhow!("the component's gzip data is damaged: {cause}");
    let size = io::copy(&mut reader(), &mut io::sink()).map_err(damaged)? as usize;
    check_size(size)?;
    let mut raw = Vec::with_capacity(size);
    reader().read_to_end(&mut raw).map_err(damaged)?;
    Ok(raw.into())
}

fn check_size(size: usize) -> Result<()> {
    let limit = MAX_COMPONENT_BYTES >> 20;
    ensure!(size <= MAX_COMPONENT_BYTES, "the component is larger than {limit} MiB when unpacked");
    Ok(())
}

fn one_past_the_limit(reader: impl Read) -> impl Read {
    reader.take(MAX_COMPONENT_BYTES as u64 + 1)
}
