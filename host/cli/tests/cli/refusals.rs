//! Bad input gets one line that names the cause, and exit status 1.

use serde_json::json;

use crate::site::Site;

#[track_caller]
fn refused(site: &Site, flags: &str, cause: &str) -> String {
    let output = site.output(&format!("rootstock run --address={} {flags}", site.address));
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{flags}: {message}");
    assert_eq!(message.lines().count(), 1, "{flags}: {message}");
    assert!(message.contains(cause), "{flags}: {message}");
    message
}

#[test]
fn a_bad_flag_is_named() {
    let site = Site::new();
    for (flag, cause) in [
        ("--no-such-flag", "--no-such-flag"),
        ("--namespce=a", "similar argument exists: '--namespace'"),
        ("--port=0", "--port"),
        ("--port=65536", "--port"),
        ("--port", "--port"),
        ("--address=nowhere", "--address"),
        ("--concurrent-syncs=0", "--concurrent-syncs"),
        ("--kube-api-qps=0", "--kube-api-qps"),
        ("--kube-api-qps=NaN", "--kube-api-qps"),
        ("--kube-api-burst -1", "--kube-api-burst"),
        ("--safety-up=-1", "--safety-up"),
        ("--machine-drain-timeout=5", "not a duration"),
        ("--machine-drain-timeout -5m", "is negative"),
        ("--min-resync-period=soon", "--min-resync-period"),
        ("--leader-elect=perhaps", "expected true or false"),
        ("--leader-elect-resource-lock=endpoints", "must be leases"),
        ("--leader-elect-lease-duration=5s", "must exceed --leader-elect-renew-deadline"),
        ("--leader-elect-retry-period=0s", "--leader-elect-retry-period"),
        ("--leader-elect-retry-period=9s", "--leader-elect-renew-deadline"),
        ("--machine-safety-apiserver-statuscheck-period=1s", "must not be less than"),
        ("--bootstrap-token-auth-extra-groups=workers", "a group is system:bootstrappers:"),
        ("--namespace=a/../b", "--namespace"),
        ("--namespace=", "--namespace"),
        ("--log-format=xml", "text, json"),
        ("--driver-public-key=missing.pub", "missing.pub"),
        ("--target-kubeconfig=none", "needs --control-kubeconfig"),
    ] {
        refused(&site, &format!("--target-kubeconfig=kubeconfig {flag}"), cause);
    }
}

#[test]
fn a_bad_kubeconfig_is_named_and_never_quoted() {
    let site = Site::new();
    let with = |pointer: &str, value| {
        let mut kubeconfig = site.kubeconfig();
        *kubeconfig.pointer_mut(pointer).unwrap() = value;
        kubeconfig.to_string()
    };
    for (contents, cause) in [
        (String::new(), "current context"),
        ("users:\n- user: {token: hunter2\n  name: [".to_owned(), "is not valid in a kubeconfig"),
        ("users: hunter2".to_owned(), "line 1 is not valid"),
        (with("/current-context", json!("other")), "other"),
        (with("/clusters/0/cluster", json!({})), "url is missing"),
        (with("/clusters/0/cluster/server", json!("nowhere")), "not an http or https URL"),
        (with("/users/0/user", json!({"tokenFile": "absent"})), "token file"),
        (with("/users/0/user", json!({"token": "hunter2\n"})), "bearer token"),
    ] {
        site.write("bad", contents);
        let message =
            refused(&site, "--target-kubeconfig=kubeconfig --control-kubeconfig=bad", cause);
        assert!(message.contains("kubeconfig bad") && !message.contains("hunter2"), "{message}");
    }
    refused(&site, "--target-kubeconfig=absent", "absent: No such file");
    refused(&site, "--target-kubeconfig=.", "directory");
    refused(&site, "--target-kubeconfig=/dev/zero", "device");
}

#[test]
fn outside_a_pod_a_kubeconfig_must_be_given() {
    let site = Site::new();
    refused(&site, "", "--target-kubeconfig names no file");
    let flags = "--target-kubeconfig=none --control-kubeconfig=inClusterConfig";
    refused(&site, flags, "--control-kubeconfig names no file");
}

#[test]
fn a_port_that_is_taken_is_named() {
    let site = Site::new();
    let _taken = std::net::TcpListener::bind((site.address, 10259)).unwrap();
    refused(
        &site,
        "--target-kubeconfig=kubeconfig",
        &format!("cannot listen on {}:10259", site.address),
    );
}
