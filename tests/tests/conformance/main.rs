//! `rootstock driver test`, with right and wrong drivers, and the example in Python.

mod command;
mod python;
mod right;
mod wrong;

use std::ffi::OsStr;
use std::process::Command;

use rootstock_tests::harness::{
    FakeCloud, Output, Scratch, Value, binary, in_background, items, json, manifests, run, text,
};

/// One run's driver, class and cloud.
struct Trial {
    command: Command,
    folder: Scratch,
}

impl Trial {
    /// `settings` is a `driver.yaml`, which must lead to a server of the test's own.
    fn new(driver: impl AsRef<OsStr>, settings: &Value, objects: &[Value]) -> Self {
        let folder = Scratch::new().unwrap();
        let mut command = Command::new(binary());
        command.env_clear().args(["driver", "test"]).arg(driver).arg("--class");
        command.arg(folder.write("class.json", json!(objects).to_string()).unwrap());
        let hosts = items(&settings["allowHosts"]);
        assert!(!hosts.is_empty(), "the driver would get the hosts that it asks for");
        command.args(hosts.iter().map(|host| format!("--allow-host={}", text(host))));
        let variables = settings["env"].as_object().into_iter().flatten();
        command.args(variables.map(|(name, value)| format!("--env={name}={}", text(value))));
        Self { command, folder }
    }

    /// The built-in fake driver.
    fn fake(cloud: &FakeCloud, spec: Value) -> Self {
        Self::new("fake", &cloud.driver_settings(), &class("class", "fake", spec, &[]))
    }

    fn arg(mut self, argument: &str) -> Self {
        self.command.arg(argument);
        self
    }

    async fn run(self) -> Output {
        run(self.command).await
    }
}

fn class(name: &str, provider: &str, spec: Value, secret: &[(&str, &str)]) -> [Value; 2] {
    [manifests::class(name, provider, spec, "default", name), manifests::secret(name, secret)]
}

async fn fake_cloud() -> FakeCloud {
    in_background(FakeCloud::start(None)).await.unwrap()
}

/// The rules that a report gives this verdict.
fn rules<'a>(report: &'a str, verdict: &str) -> Vec<&'a str> {
    let lines = report.lines().filter_map(|line| line.strip_prefix(verdict)?.strip_prefix("  "));
    lines.filter_map(|line| line.split(':').next()).collect()
}
