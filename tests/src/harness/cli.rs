//! Running a command to its end.

use std::process::{Command, Stdio};

use super::files::{binary, tool};
use super::wait::PATIENCE;
use super::world::World;

#[derive(Debug)]
pub struct Output {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// Runs a command without blocking the test's runtime.
pub async fn run(command: Command) -> Output {
    let mut command = tokio::process::Command::from(command);
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(PATIENCE * 3, output).await;
    let output = output.unwrap_or_else(|_| panic!("{command:?} does not end"));
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Output {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl World {
    /// A command in this world's folder, with this world as its cluster and its only way out.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.folder()).env("KUBECONFIG", self.kubeconfig());
        command.env("HOME", self.folder()).env("HTTPS_PROXY", self.gateway.url());
        command.env("NO_PROXY", "127.0.0.1,localhost");
        command
    }

    pub async fn rootstock(&self, arguments: &[&str]) -> Output {
        run(self.command(binary(), arguments)).await
    }

    /// Runs a [`tool`], such as `kubectl` or `helm`.
    pub async fn tool(&self, name: &str, arguments: &[&str]) -> Output {
        run(self.command(tool(name), arguments)).await
    }
}
