//! The commands for those who write classes and drivers: `validate` and `driver new`.

mod overlay_page;
mod scaffold;
mod validate;

use std::process::Command;

use rootstock_tests::harness::{Output, Scratch, binary, run};

/// Runs in `folder`, with no cluster at hand.
async fn rootstock(folder: &Scratch, arguments: &[&str]) -> Output {
    let mut command = Command::new(binary());
    command.args(arguments).current_dir(folder.path()).env_clear().env("HOME", folder.path());
    run(command).await
}
