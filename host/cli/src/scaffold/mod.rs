//! `rootstock driver new`: a project for a driver or an overlay, which builds and passes its tests as it stands.

mod files;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::components::built_in;
use crate::console::warn;

/// The name is a label's value, and part of a ConfigMap's and a host's name.
const MAX_NAME_LENGTH: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make. Its last part names the project and a new driver's provider: a-z, 0-9 and -
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// Make an overlay over this provider's driver
    #[arg(long, value_name = "PROVIDER")]
    extend: Option<String>,
}

pub fn execute(Args { folder, extend }: Args) -> Result<()> {
    let (name, extended) = (provider_name(&folder)?, extend.map(|it| it.to_lowercase()));
    if let Some(provider) = &extended {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        ensure!(
            !provider.is_empty() && provider.chars().all(is_plain),
            "--extend: {provider:?} cannot name a provider"
        );
        if built_in(provider).is_none() {
            warn(format!(
                "no driver for {provider} is built in, so the cluster must have one installed"
            ));
        }
    }
    match fs::create_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} already exists", folder.display())
        }
        made => made.with_context(|| format!("cannot make {}", folder.display()))?,
    }
    if let Err(error) = write_project(&folder, name, extended.as_deref()) {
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

fn write_project(folder: &Path, name: &str, extended: Option<&str>) -> Result<()> {
    let (kind, own) =
        if extended.is_some() { ("overlay", files::OVERLAY) } else { ("driver", files::DRIVER) };
    let call = match extended {
        Some("aws") => {
            r#"clouds::aws::ec2(context, class, "MonitorInstances", &[("InstanceId.1", id)])?;"#
        }
        Some("azure") => {
            r#"clouds::azure::arm(context, class, Method::Get, &format!("Microsoft.Compute/virtualMachines/{id}?api-version=2023-09-01"), None)?;"#
        }
        Some("gcp") => {
            r#"clouds::gcp::compute(context, class, machine, Method::Get, &format!("instances/{id}?fields=status"), None)?;"#
        }
        Some("openstack") => {
            r#"clouds::openstack::call(context, class, clouds::openstack::Service::Compute, Method::Get, &format!("servers/{id}"), None)?;"#
        }
        _ => {
            r#"context.send(&Request::get(format!("https://api.example/servers/{id}")))?.error_for_status()?;"#
        }
    };
    let fill = |text: &str| {
        text.replace("__NAME__", name)
            .replace("__CRATE__", &name.replace('-', "_"))
            .replace("__KIND__", kind)
            .replace("__PROVIDER__", extended.unwrap_or(name))
            .replace("__CALL__", call)
            .replace("__VERSION__", env!("CARGO_PKG_VERSION"))
            .replace("__RUST_VERSION__", env!("CARGO_PKG_RUST_VERSION"))
    };
    let own = files::COMMON.iter().chain(own).map(|(path, text)| (folder.join(path), fill(text)));
    let sdk = files::SDK
        .iter()
        .map(|(path, text)| (folder.join("vendor/guest-sdk").join(path), text.to_string()));
    for (path, text) in own.chain(sdk) {
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
