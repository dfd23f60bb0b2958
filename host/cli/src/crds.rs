//! `rootstock crds`: the CustomResourceDefinitions, for `kubectl apply -f -`.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Context;

pub fn execute() -> anyhow::Result<ExitCode> {
    let yaml = serde_saphyr::to_string_multiple(&rootstock_api::crds())?;
    match std::io::stdout().write_all(yaml.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
