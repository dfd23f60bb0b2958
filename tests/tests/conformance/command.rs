use std::io::Write;
use std::process::Stdio;

use rootstock_tests::harness::{
    Fault, Operation, PATIENCE, Process, Signal, Value, fake_refusal, json, run, secs, until,
};

use crate::{Trial, class, fake_cloud, rules};

#[tokio::test]
async fn nothing_is_made_without_consent() {
    for (answer, vms) in [("", 0), ("\n", 0), ("no\n", 0), ("y\n", 3)] {
        let cloud = fake_cloud().await;
        let mut trial = Trial::fake(&cloud, json!({}));
        trial.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = trial.command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let shown = String::from_utf8(output.stdout).unwrap();
        assert!(shown.contains("billable") && shown.contains(&cloud.url()), "{shown}");
        assert_eq!((output.status.success(), cloud.vms().len()), (vms > 0, vms));
        assert_eq!(cloud.calls().is_empty(), vms == 0);
    }
}

#[tokio::test]
async fn a_signal_in_the_middle_of_a_launch_leaves_no_vm() {
    for signal in [Signal::INT, Signal::TERM] {
        let cloud = fake_cloud().await;
        cloud.inject(Operation::Launch, Fault::HangReply(secs(2)));
        // The VM is hidden at first, and its ID never arrives.
        let spec = json!({"faults": {"lagSeconds": 5, "lostReplies": 100}});
        let mut trial = Trial::fake(&cloud, spec).arg("--yes");
        let mut process =
            Process::spawn(&mut trial.command, &trial.folder.path().join("log")).unwrap();
        until("a VM is launched", async || !cloud.vms().is_empty()).await;
        process.signal(signal);
        assert_eq!(process.wait(PATIENCE).await.unwrap().code(), Some(130), "{}", process.log());
        assert_eq!((cloud.vms().len(), cloud.live_vms().len()), (1, 0), "{}", process.log());
    }
}

#[tokio::test]
async fn a_reader_that_has_gone_does_not_stop_the_clean_up() {
    let cloud = fake_cloud().await;
    let mut trial = Trial::fake(&cloud, json!({})).arg("--yes");
    let mut child = trial.command.stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    child.wait().unwrap();
    assert_eq!((cloud.vms().len(), cloud.live_vms().len()), (3, 0));
}

#[tokio::test]
async fn a_vm_that_cannot_be_deleted_is_named() {
    let cloud = fake_cloud().await;
    cloud.inject(Operation::Terminate, Fault::Refuse(fake_refusal(7, "no right to delete")));
    let output = Trial::fake(&cloud, json!({})).arg("--yes").run().await;
    let [vm, _] = &cloud.live_vms()[..] else { panic!("{output:#?}") };
    assert_eq!(output.code, Some(1));
    assert!(rules(&output.stdout, "FAIL").contains(&"delete-removes-the-vm"));
    let warning = format!("{} may be left; delete it by hand", vm.machine);
    assert!(output.stdout.contains(&warning), "{output:#?}");
}

#[tokio::test]
async fn a_class_that_cannot_be_tested_is_refused_with_the_cause() {
    let cloud = fake_cloud().await;
    let [good, secret] = class("good", "fake", json!({}), &[]);
    let empty = json!({"kind": "Secret", "metadata": {"name": "good"}});
    let cases = [
        (vec![good.clone()], "give its Secrets"),
        (vec![good.clone(), empty], "no Secret has the key userData"),
        (vec![good.clone(), good, secret], "one MachineClass of provider fake, not 2"),
        (class("other", "AWS", json!({}), &[]).into(), "provider fake, not 0"),
        (class("bad", "fake", json!({"size": 1}), &[]).into(), "providerSpec.size"),
    ];
    for (objects, cause) in cases {
        let output = Trial::new("fake", &cloud.driver_settings(), &objects).arg("-y").run().await;
        assert!(output.code == Some(1) && output.stderr.contains(cause), "{output:#?}");
    }
    assert!(cloud.calls().is_empty());
}

#[tokio::test]
async fn functions_are_called_by_hand() {
    let cloud = fake_cloud().await;
    let call = async |arguments: &[&str]| {
        let trial = Trial::fake(&cloud, json!({}));
        let mut command = std::process::Command::new(trial.command.get_program());
        command
            .env_clear()
            .args(["driver", "call"])
            .args(arguments)
            .args(trial.command.get_args().skip(3));
        run(command).await
    };
    assert!(call(&["create", "--machine=m"]).await.stderr.contains("pass --yes"));
    assert!(call(&["status"]).await.stderr.contains("needs --machine"));
    for _ in 0..2 {
        call(&["create-machine", "--machine=m", "-y"]).await.success();
    }
    let [vm] = &cloud.vms()[..] else { panic!("{:?}", cloud.vms()) };

    let output = call(&["get-machine-status", "--machine=m", "--http"]).await;
    assert!(
        output.stderr.contains("/describe") && output.stderr.contains("< 200 OK"),
        "{output:?}"
    );
    let found: Value = output.success().parse().unwrap();
    assert_eq!(found["vm"]["providerID"], format!("fake:///local/{}", vm.id));
    call(&["delete", "--provider-id", &vm.id, "-y"]).await.success();
    assert_eq!(call(&["list"]).await.success(), "[]\n");
}
