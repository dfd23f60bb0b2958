//! Child processes and folders that never outlive this process, even if it is killed.
//!
//! Each has a watchdog: a shell that reads a pipe from this process and acts when the pipe closes.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};

const POLL: Duration = Duration::from_millis(100);

fn watchdog(action: &str, argument: &Path) -> Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", &format!("trap '' HUP INT TERM; read -r _; {action}"), "watchdog"])
        .arg(argument)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .context("cannot start /bin/sh")
}

/// A child process, killed with its descendants when this value is dropped.
pub struct Process {
    name: String,
    child: Child,
    /// Leads the child's process group, so a terminal's Ctrl-C reaches neither.
    watchdog: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command`, appending its output to the file `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let name = command.get_program().to_string_lossy().into_owned();
        let output = File::options().create(true).append(true).open(log);
        let output = output.with_context(|| format!("cannot write {}", log.display()))?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let mut watchdog = watchdog("kill -s KILL 0", log)?;
        match command.process_group(Pid::from_child(&watchdog).as_raw_pid()).spawn() {
            Ok(child) => Ok(Self { name, child, watchdog, log: log.to_owned() }),
            Err(error) => {
                watchdog.wait()?;
                Err(error).with_context(|| format!("cannot start {name}"))
            }
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// None while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Does nothing once the process has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }

    /// None if it still runs after `patience`.
    pub async fn wait(&mut self, patience: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + patience;
        while self.exit_status().is_none() && Instant::now() < deadline {
            tokio::time::sleep(POLL / 4).await;
        }
        self.exit_status()
    }

    /// Waits until `probe` answers true; fails as soon as the process ends.
    pub async fn ready<F: Future<Output = bool>>(
        &mut self,
        patience: Duration,
        probe: impl Fn() -> F,
    ) -> Result<()> {
        let deadline = Instant::now() + patience;
        while !probe().await {
            self.ensure_running()?;
            if Instant::now() > deadline {
                bail!("{} is not ready after {patience:?}:\n{}", self.name, self.last_lines(6));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.exit_status() {
            Some(status) => bail!("{} ended ({status}):\n{}", self.name, self.last_lines(6)),
            None => Ok(()),
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn last_lines(&self, count: usize) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.watchdog), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.watchdog.wait();
    }
}

/// A temporary folder that only this user can enter.
pub struct Scratch {
    path: PathBuf,
    watchdog: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        // The second try is for a child that was still writing during the first.
        const REMOVE: &str =
            r#"command -p rm -rf -- "$1" || { command -p sleep 1; command -p rm -rf -- "$1"; }"#;
        let folder = tempfile::Builder::new()
            .prefix("rootstock-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot make a temporary folder")?;
        let watchdog = watchdog(REMOVE, folder.path())?;
        Ok(Self { path: folder.keep(), watchdog })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the pipe.
        let _ = self.watchdog.wait();
    }
}

/// A loopback port for a child to listen on, reserved until this process ends.
///
/// It lies below the range from which outgoing connections take theirs. Holding its UDP twin keeps
/// other callers of this function, in any process, from choosing it.
pub fn free_port() -> Result<u16> {
    static RESERVED: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    for _ in 0..1000 {
        let address = (Ipv4Addr::LOCALHOST, fastrand::u16(20000..32000));
        if let Ok(twin) = UdpSocket::bind(address)
            && TcpListener::bind(address).is_ok()
        {
            RESERVED.lock().push(twin);
            return Ok(address.1);
        }
    }
    bail!("no port is free on 127.0.0.1")
}
