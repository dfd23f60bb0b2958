//! Upstream's syntax, and the names under which the binary is called.

use std::process::Stdio;

use crate::site::{Running, Site};

const UPSTREAM_FLAGS: &str = "
    --port 10300 --concurrent_syncs=30 --namespace shoot--a--b --control-kubeconfig=
    --kube-api-qps=150.5 --kube-api-burst 200 --min-resync-period=12h --profiling
    --contention-profiling=false --kube-api-content-type=application/vnd.kubernetes.protobuf
    --cloud-provider= --controller-start-interval=0s --leader-elect --leader-elect=T
    --leader-elect-resource-lock=leases --leader-elect-lease-duration=1m30s
    --leader-elect-renew-deadline 10s --leader-elect-retry-period=2s -v 2 -v=3 --v=3
    --vmodule=machine*=4 --log-flush-frequency=5s --safety-up=2 --safety-down=1
    --machine-safety-overshooting-period=0 --autoscaler-scaledown-annotation-during-rollout=false
    --machine-creation-timeout=20m --machine_health_timeout 10m --machine-drain-timeout=2h
    --machine-inplace-update-timeout=20m --machine-preserve-timeout=96h
    --machine-max-evict-retries=360 --machine-pv-detach-timeout=2m --machine-pv-reattach-timeout=90s
    --machine-safety-orphan-vms-period=30m --machine-safety-apiserver-statuscheck-period=1m
    --machine-safety-apiserver-statuscheck-timeout=30s --node-conditions=KernelDeadlock,DiskPressure
    --bootstrap-token-auth-extra-groups=system:bootstrappers:a --resource-exhausted-retry=0";

fn stdout(line: &str) -> String {
    let output = Site::new().output(line);
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_upstream_flag_is_accepted_in_upstreams_syntax() {
    let site = Site::new();
    let _host = site.serve(&format!("rootstock run {UPSTREAM_FLAGS}"), 10300);
    assert_eq!(site.get(10259, "/healthz"), None);
}

#[test]
fn a_flags_value_keeps_its_underscores() {
    let output = Site::new().output("rootstock run --target_kubeconfig=no_such_file");
    assert!(String::from_utf8_lossy(&output.stderr).contains("no_such_file"), "{output:?}");
}

#[test]
fn help_lists_the_ignored_flags_and_the_manual_has_every_flag() {
    let help = stdout("rootstock run --help");
    assert!(help.split_once("Accepted and ignored:").unwrap().1.contains("--min-resync-period"));
    let manual = include_str!("../../../../docs/operating.md");
    let flags = help.lines().filter_map(|line| line.strip_prefix("      --"));
    let flags: Vec<_> = flags.filter_map(|rest| rest.split([' ', '[']).next()).collect();
    assert!(flags.len() > 40, "{help}");
    // The drivers' own page has theirs.
    for flag in flags.iter().filter(|flag| !flag.starts_with("driver-")) {
        assert!(manual.contains(&format!("`--{flag}`")), "--{flag}");
    }
}

#[test]
fn as_a_kubectl_plugin_it_takes_flags_first_and_never_starts_a_controller_unasked() {
    assert!(
        stdout("kubectl-rootstock -n dev status --help")
            .contains("Usage: kubectl rootstock status")
    );
    let output = Site::new().output("kubectl-rootstock --namespace=dev");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("unexpected argument"), "{output:?}");
}

#[test]
fn commands_work_under_upstreams_name_too() {
    assert!(stdout("./machine-controller-manager --version").contains(env!("CARGO_PKG_VERSION")));
    assert!(stdout("./machine-controller-manager completions bash").contains("--dry-run"));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let site = Site::new();
    for line in ["rootstock completions zsh", "rootstock crds", "rootstock --help"] {
        let (_, writer) = std::io::pipe().unwrap();
        let child = site.command(line).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let output = Running(child).output();
        assert!(matches!(output.status.code(), Some(0 | 141)), "{line}: {output:?}");
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
    }
}
