//! `rootstock dev` as a user runs it.

use std::fs;
use std::process::Command;

use rootstock_tests::cloud::Cloud;
use rootstock_tests::ec2::Ec2;
use rootstock_tests::harness::*;

/// A `rootstock dev` with a temporary folder of its own.
struct Dev {
    process: Process,
    folder: Scratch,
}

impl Dev {
    fn start(arguments: &[&str]) -> Self {
        let folder = Scratch::new().unwrap();
        let temporary = folder.path().join("it's temporary");
        fs::create_dir(&temporary).unwrap();
        let mut command = Command::new(binary());
        command.arg("dev").args(arguments).current_dir(folder.path()).env("TMPDIR", temporary);
        command.env("KUBEBUILDER_ASSETS", tool("etcd").with_file_name(""));
        Self { process: Process::spawn(&mut command, &folder.path().join("log")).unwrap(), folder }
    }

    async fn until_it_says(&mut self, text: &str, times: usize) {
        until(&format!("it says {text:?}"), async || {
            let said = self.process.log();
            if said.matches(text).count() >= times {
                return Ok(());
            }
            self.process.ensure_running().unwrap();
            Err(said)
        })
        .await;
    }

    async fn exit_code(&mut self) -> Option<i32> {
        self.process.wait(PATIENCE * 3).await.expect("it ends").code()
    }

    fn children(&self) -> Vec<u32> {
        let children = processes().into_iter().filter(|(_, parent)| *parent == self.process.id());
        children.map(|(id, _)| id).collect()
    }

    fn has_left_nothing(&self, children: &[u32]) -> bool {
        fs::read_dir(self.folder.path().join("it's temporary")).unwrap().count() == 0
            && !processes().iter().any(|(id, _)| children.contains(id))
    }

    /// Runs, in a shell, the printed lines that begin with one of `starts`.
    async fn paste(&self, starts: &[&str]) {
        let said = self.process.log();
        let lines = said.lines().map(str::trim);
        let lines: Vec<_> =
            lines.filter(|line| starts.iter().any(|start| line.starts_with(start))).collect();
        assert_eq!(lines.len(), starts.len(), "{said}");
        let mut shell = Command::new("/bin/sh");
        shell.arg("-ec").arg(lines.join("\n")).env("HOME", self.folder.path());
        shell.env("PATH", tool("kubectl").with_file_name(""));
        run(shell).await.success();
    }
}

/// The ID and parent of every process that has not ended.
fn processes() -> Vec<(u32, u32)> {
    let table =
        Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="]).output();
    let parse = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [id, parent, state] if !state.starts_with('Z') => id.parse().ok().zip(parent.parse().ok()),
        _ => None,
    };
    String::from_utf8(table.unwrap().stdout).unwrap().lines().filter_map(parse).collect()
}

#[tokio::test]
async fn the_printed_commands_bring_up_a_fleet_and_ctrl_c_cleans_up() {
    let mut dev = Dev::start(&[]);
    dev.until_it_says("Ctrl-C", 1).await;
    dev.paste(&["export KUBECONFIG=", "kubectl apply"]).await;
    dev.until_it_says("  Running  ", 3).await;

    let children = dev.children();
    assert!(children.len() >= 3 && !dev.has_left_nothing(&children));
    dev.process.signal(Signal::INT);
    assert_eq!(dev.exit_code().await, Some(0));
    assert!(dev.has_left_nothing(&children));
}

#[tokio::test]
async fn nothing_outlives_a_sigkill() {
    let mut dev = Dev::start(&[]);
    let started = async || Some(dev.children()).filter(|children| children.len() >= 5);
    let children = until("etcd and the API server run beside their watchdogs", started).await;
    dev.process.signal(Signal::KILL);
    until("all is gone", async || dev.has_left_nothing(&children)).await;
}

#[tokio::test]
async fn with_a_public_key_the_fake_driver_keeps_its_grants() {
    let folder = Scratch::new().unwrap();
    let key =
        rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().public_key_pem();
    let flag = format!("--driver-public-key={}", folder.write("key.pub", key).unwrap().display());
    let mut dev = Dev::start(&["--", &flag]);
    dev.until_it_says("Ctrl-C stops", 1).await;
    dev.paste(&["export KUBECONFIG", "kubectl apply"]).await;
    dev.until_it_says("Running", 3).await;
}

#[tokio::test]
async fn another_drivers_machine_gets_a_node_that_can_be_cut_off() {
    let (mut dev, ec2) = (Dev::start(&[]), Ec2::start(None).await);
    dev.until_it_says("Ctrl-C stops", 1).await;
    let said = dev.process.log();
    let export = said.lines().find(|line| line.contains("export KUBECONFIG")).unwrap();
    let kubectl = async |arguments: &str| {
        let mut shell = Command::new("/bin/sh");
        shell
            .arg("-ec")
            .arg(format!("{export}\nkubectl {arguments}"))
            .env("PATH", tool("kubectl").with_file_name(""));
        run(shell).await.success()
    };
    let folder = Scratch::new().unwrap();
    let apply = async |items: Value| {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
        kubectl(&format!("apply -f {}", folder.write("list.json", list).unwrap().display())).await
    };
    // No class exists until the driver is known to lead to the simulator.
    apply(json!([manifests::driver_config_map("aws", &ec2.driver_settings(), None)])).await;
    until("it serves", async || kubectl("get secrets").await.contains("driver-aws-status")).await;
    let class = manifests::class("c", "AWS", ec2.class_spec(0), "default", "c");
    apply(json!([class, manifests::secret("c", &ec2.credentials()), manifests::machine("m", "c")]))
        .await;
    dev.until_it_says("m  Running", 1).await;

    kubectl("annotate machine m rootstock.dev/silence-kubelet=true").await;
    dev.until_it_says("m  Unknown", 1).await;
    kubectl("delete machine m --wait=false").await;
    dev.until_it_says("m  gone", 1).await;
    assert_eq!((kubectl("get nodes -o name").await, ec2.live().len()), (String::new(), 0));
}

#[tokio::test]
async fn the_demo_shows_a_fleets_life_and_ends_by_itself() {
    let mut dev = Dev::start(&["--demo"]);
    dev.until_it_says("1. A fleet", 1).await;
    let children = dev.children();
    let (code, said) = (dev.exit_code().await, dev.process.log());
    assert_eq!(code, Some(0), "{said}");
    // Three at first, one repair, one notice, three rolled and one added.
    assert!(said.contains("9 VMs were launched"), "{said}");
    assert!(dev.has_left_nothing(&children));
}

#[tokio::test]
async fn a_control_plane_that_does_not_start_is_reported_with_its_last_words() {
    let folder = Scratch::new().unwrap();
    for program in ["etcd", "kube-apiserver"] {
        std::os::unix::fs::symlink("/bin/ls", folder.path().join(program)).unwrap();
    }
    let mut command = Command::new(binary());
    command.arg("dev").env("KUBEBUILDER_ASSETS", folder.path());
    let output = run(command).await;
    assert_eq!(output.code, Some(1));
    assert!(output.stderr.contains("ended") && output.stderr.contains("option"), "{output:?}");
}

#[tokio::test]
async fn the_controller_cannot_be_pointed_at_another_cluster() {
    let mut dev = Dev::start(&["--", "--control_kubeconfig=elsewhere"]);
    assert_eq!(dev.exit_code().await, Some(1));
    assert!(dev.process.log().contains("sets --control-kubeconfig itself"));
}
