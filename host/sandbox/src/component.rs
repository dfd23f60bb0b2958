//! A component's bytes: reading, unpacking and naming them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};

use crate::error::{LoadError, MAX_COMPONENT_BYTES};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const WASM_MAGIC: &[u8] = b"\0asm";
const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// Reads a raw or gzipped component and unpacks it.
pub fn read_component(path: &Path) -> Result<Bytes, LoadError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| one_past_the_limit(file).read_to_end(&mut bytes))
        .map_err(|cause| LoadError::Read { path: path.display().to_string(), cause })?;
    unpack(bytes.into())
}

/// The raw component in `bytes`, which may be gzipped.
pub fn unpack(bytes: Bytes) -> Result<Bytes, LoadError> {
    if bytes.len() > MAX_COMPONENT_BYTES {
        return Err(LoadError::TooLarge);
    }
    let raw = if bytes.starts_with(GZIP_MAGIC) { gunzip(&bytes)? } else { bytes };
    if raw.starts_with(CORE_MODULE_HEADER) {
        Err(LoadError::CoreModule)
    } else if raw.starts_with(WASM_MAGIC) {
        Ok(raw)
    } else {
        Err(LoadError::NotWasm)
    }
}

/// `sha256:` and 64 hexadecimal digits.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Measures first, so that a gzip bomb costs no memory.
fn gunzip(packed: &[u8]) -> Result<Bytes, LoadError> {
    let reader = || one_past_the_limit(MultiGzDecoder::new(packed));
    let size = io::copy(&mut reader(), &mut io::sink()).map_err(LoadError::Unpack)? as usize;
    if size > MAX_COMPONENT_BYTES {
        return Err(LoadError::TooLarge);
    }
    let mut raw = Vec::with_capacity(size);
    reader().read_to_end(&mut raw).map_err(LoadError::Unpack)?;
    Ok(raw.into())
}

fn one_past_the_limit(reader: impl Read) -> impl Read {
    reader.take(MAX_COMPONENT_BYTES as u64 + 1)
}
