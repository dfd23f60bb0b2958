//! `rootstock driver new`: a driver project that builds and passes its tests as it stands.

mod files;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// The name is a label's value, and part of a ConfigMap's and a host's name.
const MAX_NAME_LENGTH: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make. Its last part is the provider's name: a-z, 0-9 and -
    #[arg(value_name = "NAME")]
    folder: PathBuf,
}

pub fn execute(Args { folder }: Args) -> Result<()> {
    let name = provider_name(&folder)?;
    match fs::create_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} already exists", folder.display())
        }
        made => made.with_context(|| format!("cannot make {}", folder.display()))?,
    }
    if let Err(error) = write_project(&folder, name) {
        // Half a project would only be in the way of the next try.
        let _ = fs::remove_dir_all(&folder);
        return Err(error);
    }
    println!("Made {}. In that folder:\n", folder.display());
    println!("  cargo test");
    println!("  rustup target add wasm32-wasip2");
    println!("  cargo build --release --target wasm32-wasip2\n");
    println!("Its README.md says how to go on.");
    Ok(())
}

fn provider_name(folder: &Path) -> Result<&str> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    ensure!(
        name.starts_with(|letter: char| letter.is_ascii_lowercase())
            && !name.ends_with('-')
            && name.len() <= MAX_NAME_LENGTH
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')),
        "{folder:?} cannot name a provider: use up to {MAX_NAME_LENGTH} of a-z, 0-9 and -, \
         with a letter first and no - last"
    );
    Ok(name)
}

fn write_project(folder: &Path, name: &str) -> Result<()> {
    let fill = |text: &str| {
        text.replace("__NAME__", name)
            .replace("__CRATE__", &name.replace('-', "_"))
            .replace("__VERSION__", env!("CARGO_PKG_VERSION"))
            .replace("__RUST_VERSION__", env!("CARGO_PKG_RUST_VERSION"))
    };
    for (path, text) in files::TEMPLATE.iter().chain(files::VENDORED) {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, fill(text)))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
