//! The one way in which a driver can read a file.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

const MAX_BYTES: u64 = 64 << 10;

/// Reads the file whose path is the value of `key` in `secret`. Errors name the key and not the
/// path, which is a Secret's value.
pub(crate) fn read(
    secret: &[(String, Vec<u8>)],
    key: &str,
    read_dirs: &[PathBuf],
) -> Result<Vec<u8>, String> {
    let (key, path) = (secret.iter().find(|(name, _)| name == key))
        .ok_or("the class's Secret has no such key")?;
    read_path(key, &String::from_utf8_lossy(path), read_dirs)
}

pub(crate) fn read_path(key: &str, path: &str, read_dirs: &[PathBuf]) -> Result<Vec<u8>, String> {
    let path = Path::new(path.trim());
    let mut cause = "it is in no folder that --driver-read-dir grants".to_owned();
    for dir in read_dirs {
        match path.strip_prefix(dir).map(|below| read_below(dir, below)) {
            Ok(Ok(token)) => return Ok(token),
            Ok(Err(error)) => cause = error.to_string(),
            Err(_) => {}
        }
    }
    Err(format!("cannot read the file that secret.{key} names: {cause}"))
}

/// cap-std refuses every `..` and symbolic link that leads out of `dir`.
fn read_below(dir: &Path, below: &Path) -> io::Result<Vec<u8>> {
    let dir = Dir::open_ambient_dir(dir, cap_std::ambient_authority())?;
    // Opening a pipe would block the host.
    if !dir.metadata(below)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut token = Vec::new();
    if dir.open(below)?.take(MAX_BYTES + 1).read_to_end(&mut token)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is larger than {} KiB", MAX_BYTES >> 10)));
    }
    Ok(token)
}
