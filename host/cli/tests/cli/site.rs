//! A folder with a kubeconfig for a server of the test's own, which never answers.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Site {
    folder: TempDir,
    server: TcpListener,
    /// A loopback address that no other test uses, so that the default ports are free.
    pub address: Ipv4Addr,
}

impl Site {
    pub fn new() -> Self {
        let address = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(2..255));
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let site = Self { folder: TempDir::new().unwrap(), server, address };
        site.write("kubeconfig", site.kubeconfig().to_string());
        site
    }

    pub fn kubeconfig(&self) -> Value {
        let server = format!("http://{}", self.server.local_addr().unwrap());
        json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": server}}],
            "users": [{"name": "test", "user": {"token": "test"}}],
        })
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), contents).unwrap();
    }

    /// The binary under the name that `line` begins with, in an empty environment.
    pub fn command(&self, line: &str) -> Command {
        use std::os::unix::process::CommandExt;
        let mut words = line.split_whitespace();
        let mut command = Command::new(env!("CARGO_BIN_EXE_rootstock"));
        command.arg0(words.next().unwrap()).args(words).current_dir(self.folder.path()).env_clear();
        command
    }

    pub fn output(&self, line: &str) -> Output {
        let mut command = self.command(line);
        Running(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()).output()
    }

    /// Adds the kubeconfig and the address, and waits until `port` answers.
    pub fn serve(&self, line: &str, port: u16) -> Running {
        let line = format!("{line} --target-kubeconfig=kubeconfig --address={}", self.address);
        let mut running = Running(self.command(&line).spawn().unwrap());
        until(|| {
            assert_eq!(running.0.try_wait().unwrap(), None, "{line}");
            self.get(port, "/healthz")
        });
        running
    }

    /// The body of a reply with status 200.
    pub fn get(&self, port: u16, path: &str) -> Option<String> {
        let mut stream = TcpStream::connect((self.address, port)).ok()?;
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
        let reply = std::io::read_to_string(stream).ok()?;
        Some(reply.strip_prefix("HTTP/1.0 200")?.split_once("\r\n\r\n")?.1.to_owned())
    }
}

/// Killed when dropped.
pub struct Running(pub Child);

impl Running {
    pub fn output(&mut self) -> Output {
        fn drain(pipe: Option<impl Read + Send + 'static>) -> std::thread::JoinHandle<Vec<u8>> {
            std::thread::spawn(|| {
                pipe.map(std::io::read_to_string).transpose().unwrap().unwrap_or_default().into()
            })
        }
        let (stdout, stderr) = (drain(self.0.stdout.take()), drain(self.0.stderr.take()));
        let status = until(|| self.0.try_wait().unwrap());
        Output { status, stdout: stdout.join().unwrap(), stderr: stderr.join().unwrap() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn until<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}
