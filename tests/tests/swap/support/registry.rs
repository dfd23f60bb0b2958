//! The real registry, on loopback.

use std::path::PathBuf;
use std::process::Command;

use rootstock_tests::harness::*;

/// The bcrypt hash of [`Registry::PASSWORD`].
const HASH: &str = "$2b$04$bj2gRpNxqwxQHznpLDWHS.bd9dHUrPpyt9ksXeJWOXA.cyNSyrLHe";

pub struct Registry {
    pub host: String,
    command: Command,
    folder: PathBuf,
    process: Process,
    port: u16,
}

impl Registry {
    pub const USER: &str = "operator";
    pub const PASSWORD: &str = "test:password";

    pub async fn start(world: &World, needs_login: bool) -> Self {
        let (port, folder) = (free_port().unwrap(), world.folder().to_owned());
        let host = format!("127.0.0.1:{port}");
        let mut config = json!({
            "version": "0.1",
            "http": {"addr": host},
            "storage": {"filesystem": {"rootdirectory": folder.join("registry")}},
        });
        if needs_login {
            let path = world.write("htpasswd", format!("{}:{HASH}\n", Self::USER));
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": path}});
        }
        world.write("registry.yaml", config.to_string());
        let mut command = world.command(tool("docker-registry"), &["serve", "registry.yaml"]);
        command.env("OTEL_TRACES_EXPORTER", "none");
        let process = Self::serve(&mut command, &folder, port).await;
        Self { host, command, folder, process, port }
    }

    pub fn reference(&self, tag: &str) -> String {
        format!("{}/drivers/fake:{tag}", self.host)
    }

    /// Publishes with `rootstock driver push`, and gives the reference by digest.
    pub async fn push(&self, world: &World, component: &[u8], tag: &str) -> String {
        world.write("pushed.wasm", component);
        let pushed =
            world.rootstock(&["driver", "push", "pushed.wasm", &self.reference(tag)]).await;
        pushed.success().trim().to_owned()
    }

    /// The file in which the registry keeps a blob.
    pub fn blob(&self, digest: &str) -> PathBuf {
        let hex = digest.strip_prefix("sha256:").unwrap();
        self.folder
            .join(format!("registry/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    pub async fn stop(&mut self) {
        self.process.signal(Signal::KILL);
        self.process.wait(PATIENCE).await.unwrap();
    }

    pub async fn resume(&mut self) {
        self.process = Self::serve(&mut self.command, &self.folder, self.port).await;
    }

    async fn serve(command: &mut Command, folder: &std::path::Path, port: u16) -> Process {
        let mut process = Process::spawn(command, &folder.join("registry.log")).unwrap();
        let answers = || async { http_get(port, "/v2/").await.is_some() };
        process.ready(PATIENCE, answers).await.unwrap();
        process
    }
}
