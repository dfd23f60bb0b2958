//! `rootstock doctor`: each finding is provoked, and then mended.

use rootstock_tests::ec2::{Ec2, ROLE_ARN, STATIC_KEYS, provider_spec};
use rootstock_tests::harness::*;

use crate::chart::{self, NAME};

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

/// One line for each: `LEVEL CHECK: MESSAGE -> REMEDY`.
struct Findings(Vec<String>);

impl Findings {
    #[track_caller]
    fn find(&self, start: &str, part: &str) -> &str {
        let found = self.0.iter().find(|it| it.starts_with(start) && it.contains(part));
        found.unwrap_or_else(|| panic!("no {start:?} with {part:?} in {:#?}", self.0))
    }

    #[track_caller]
    fn assert_ok(&self, check: &str) {
        self.find(&format!("ok {check}:"), "");
        let is_bad = |it: &&String| it.contains(&format!(" {check}: ")) && it.contains(" -> ");
        assert_eq!(self.0.iter().find(is_bad), None);
    }
}

async fn doctor(world: &World, flags: &[&str]) -> Findings {
    let output = world.rootstock(&[&["doctor", "-o=json"], flags].concat()).await;
    let all: Vec<Value> =
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(output.code, Some(all.iter().any(|it| it["level"] == "problem").into()));
    let line = |it: &Value| {
        let remedy = it["remedy"].as_str().map(|remedy| format!(" -> {remedy}"));
        let [level, check, message] = ["level", "check", "message"].map(|key| text(&it[key]));
        format!("{level} {check}: {message}{}", remedy.unwrap_or_default())
    };
    Findings(all.iter().map(line).collect())
}

/// For findings that are reached by waiting in vain.
async fn impatient_doctor(world: &World) -> Findings {
    doctor(world, &["--timeout=3s"]).await
}

/// Runs the command with which a remedy ends.
async fn mend(world: &World, finding: &str) {
    let (_, command) = finding.rsplit_once("un: ").unwrap();
    let folders = [binary(), tool("kubectl")].map(|it| it.with_file_name(""));
    let mut shell = world.command("/bin/sh", &["-ec", command]);
    shell.env("PATH", std::env::join_paths(folders).unwrap());
    run(shell).await.success();
}

async fn requests(world: &World) -> Vec<Value> {
    items(&world.api.send(Method::GET, REQUESTS, None).await.unwrap()["items"]).to_vec()
}

async fn assert_nothing_is_left(world: &World) {
    assert_eq!(requests(world).await, [] as [Value; 0]);
    let secrets = world.api.in_namespace("kube-system").list(Kind::Secret).await.unwrap();
    assert_eq!(secrets, [] as [Value; 0]);
}

#[tokio::test]
async fn a_bare_cluster_is_mended_by_following_the_findings() {
    const PATIENT: &[&str] = &["--timeout=2m"];
    let world = World::for_guide(PlaneOptions::default()).await;
    let output = world.rootstock(&["doctor"]).await;
    assert!(output.stderr.contains("namespace rootstock does not exist"), "{output:?}");
    world.make_namespace("rootstock").await;

    let found = doctor(&world, PATIENT).await;
    found.find("problem leases", "Nobody holds machine-controller.");
    mend(&world, found.find("problem CRDs", "machines.machine.sapcloud.io")).await;
    mend(&world, found.find("problem join", "may not ask for a certificate")).await;
    let found = impatient_doctor(&world).await;
    found.assert_ok("CRDs");
    mend(&world, found.find("problem join", "is not approved")).await;
    doctor(&world, PATIENT).await.assert_ok("join");
    for binding in ["rootstock-node-bootstrapper", "rootstock-nodeclient"] {
        world.delete(Kind::ClusterRoleBinding, binding).await;
    }

    chart::install(&world, json!({"join": {"groups": []}})).await;
    let renewed = format!("{:.6}", jiff::Timestamp::now());
    let spec =
        json!({"holderIdentity": "upstream", "leaseDurationSeconds": 600, "renewTime": renewed});
    let (version, metadata) = (Kind::Lease.api_version(), json!({"name": NAME}));
    world
        .apply(json!({"apiVersion": version, "kind": "Lease", "metadata": metadata, "spec": spec}))
        .await;
    world.driver("fake", world.cloud.driver_settings(), None).await;
    let user_data = [("userData", "kubeadm join --token <<BOOTSTRAP_TOKEN>>")];
    world.class("small", "fake", json!({}), &user_data).await;
    world.init_kubeadm("api.test.invalid:6443").await;
    let kubeadms_own = world.api.in_namespace("kube-system");
    for token in kubeadms_own.list(Kind::Secret).await.unwrap() {
        kubeadms_own.delete(Kind::Secret, name(&token)).await.unwrap();
    }
    let found = doctor(&world, PATIENT).await;
    found.find("problem controller", "no available pod");
    found.find("problem leases", "upstream holds machine-controller-manager");
    found.find("warning drivers", "No controller has judged ConfigMap driver-fake");
    found.find("ok join", "approved and signed");
    found.find("problem join", "Add system:bootstrappers:kubeadm:default-node-token");

    chart::install(&world, json!({})).await;
    world.kubelets.boot(Boot::new("control-plane", ""));
    world.delete(Kind::Lease, NAME).await;
    let _host = world.host().flag("leader-elect", true).start().await;
    until("all is well", async || {
        let output = world.rootstock(&["doctor"]).await;
        let is_clean = output.stdout.ends_with("\n0 problems, 0 warnings, 0 skipped\n");
        if is_clean && output.code == Some(0) { Ok(()) } else { Err(output.stdout) }
    })
    .await;

    world.api.in_namespace("kube-public").delete(Kind::ConfigMap, "cluster-info").await.unwrap();
    let intolerant = json!({"spec": {"template": {"spec": {"tolerations": null}}}});
    world.patch(Kind::Deployment, NAME, intolerant).await;
    let found = doctor(&world, PATIENT).await;
    found.find("warning join", "cannot read cluster-info");
    found.find("warning controller", "start-up taint");
    assert_nothing_is_left(&world).await;
    assert!(world.cloud.vms().is_empty());
}

#[tokio::test]
async fn without_a_controller_manager_it_says_which_step_fails_and_leaves_nothing() {
    let world = World::private().await;
    chart::install(&world, json!({})).await;
    impatient_doctor(&world).await.find("problem join", "nothing approves it");
    let wrong = ["--bootstrap-token-auth-extra-groups=workers"];
    doctor(&world, &wrong).await.find("problem join", "the group \"workers\"");

    for (verdict, expected) in [("Approved", "but not signed"), ("Denied", "ends as Denied")] {
        let judge = async {
            let request = until("a request comes", async || requests(&world).await.pop()).await;
            let verdict = json!({"type": verdict, "status": "True"});
            let mut judged = request.clone();
            judged["status"] = json!({"conditions": [verdict]});
            let path = format!("{REQUESTS}/{}/approval", name(&request));
            world.api.send(Method::PUT, &path, Some(&judged)).await.unwrap();
        };
        tokio::join!(doctor(&world, &["--timeout=6s"]), judge).0.find("problem join", expected);
    }

    let mut command = world.command(binary(), &["doctor", "--timeout=10m"]);
    let mut process = Process::spawn(&mut command, &world.folder().join("doctor.log")).unwrap();
    until("a request comes", async || requests(&world).await.pop()).await;
    process.signal(Signal::INT);
    assert_eq!(process.wait(PATIENCE).await.unwrap().code(), Some(130));

    // The controller's own user could make a request, but not delete it.
    let limited = format!("--kubeconfig={}", world.user_kubeconfig(NAME).await.display());
    let deployments =
        json!([{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get"]}]);
    world.grant(NAME, Some(&world.namespace), deployments).await;
    doctor(&world, &[&limited]).await.find("problem join", "you may not: get, delete certificates");
    assert_nothing_is_left(&world).await;
}

#[tokio::test]
async fn a_remote_target_without_bootstrap_tokens_and_an_old_crd_are_named() {
    let mut crds = rootstock_api::crds();
    let schema = &mut crds[1]["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["status"]["properties"].as_object_mut().unwrap().remove("lastKnownState");
    let api_server_flags = "--enable-bootstrap-token-auth=false".into();
    let options = PlaneOptions { crds: Some(crds), api_server_flags, ..Default::default() };
    let (control, target) = (World::new().await, World::private_with(options).await);
    let found = impatient_doctor(&target).await;
    mend(&target, found.find("warning CRDs", "drops .status.lastKnownState.")).await;
    impatient_doctor(&target).await.assert_ok("CRDs");

    chart::install(&control, json!({"target": {"kubeconfigSecret": "remote"}})).await;
    doctor(&control, &[]).await.find("skipped target", "pass --target-kubeconfig");
    let kubeconfig = format!("--target-kubeconfig={}", target.kubeconfig().display());
    let flags = [&kubeconfig, "--target-user=remote", "--timeout=1s"];
    let found = doctor(&control, &flags).await;
    found.find("problem target", "remote may not: get, list, watch, patch, delete nodes");
    found.find("problem join", "--enable-bootstrap-token-auth");
    let subjects = json!([{"kind": "User", "name": "remote"}]);
    let values = json!({"target": {"rbacOnly": true, "subjects": subjects}});
    chart::helm(&target, &["install", "--skip-crds"], values).await.success();
    doctor(&control, &flags).await.assert_ok("target");
    assert_nothing_is_left(&target).await;
}

#[tokio::test]
#[ignore = "reads upstream's CRDs"]
async fn upstreams_crds_pass() {
    doctor(&World::with_upstream_crds().await, &["--timeout=1s"]).await.assert_ok("CRDs");
}

#[tokio::test]
async fn every_right_that_the_chart_grants_is_missed_without_it() {
    let world = World::new().await;
    chart::install(&world, json!({"rbac": {"create": false}})).await;
    let found = doctor(&world, &["--timeout=1s"]).await;
    let lacking =
        found.0.iter().filter_map(|it| it.split_once(" may not: ")?.1.split_once(". -> "));
    let lacking = Vec::from_iter(lacking.flat_map(|(rights, _)| rights.split("; ")));
    let objects = chart::render(&world, json!({})).await;
    let rules = Vec::from_iter(objects.iter().flat_map(|role| items(&role["rules"])));
    assert!(rules.len() > 15);
    for rule in rules {
        for resource in items(&rule["resources"]).iter().map(text) {
            let (plural, subresource) =
                resource.split_at(resource.find('/').unwrap_or(resource.len()));
            let written = format!("{plural}.{}", text(&rule["apiGroups"][0]));
            let written = format!("{}{subresource}", written.trim_end_matches('.'));
            for verb in items(&rule["verbs"]).iter().map(text) {
                let names_both = |right: &&str| {
                    [verb, &written]
                        .iter()
                        .all(|word| right.split([' ', ',']).any(|it| it == *word))
                };
                assert!(lacking.iter().any(names_both), "{verb} {written}: {lacking:#?}");
            }
        }
    }

    chart::install(&world, json!({})).await;
    let found = doctor(&world, &["--timeout=1s"]).await;
    found.assert_ok("rights");
    found.assert_ok("target");
}

#[tokio::test]
async fn each_class_is_judged_by_its_driver_and_its_cloud() {
    let world = World::new().await;
    let ec2 = Ec2::for_world(&world).await;
    let values = json!({"target": {"enabled": false}, "flags": {"driver-pod-identity": "irsa", "driver-read-dir": "/tokens"}});
    chart::install(&world, values).await;
    let _host = world.start_host().await;
    let spec = || provider_spec(json!({}));
    let good = async |name| world.class(name, "AWS", spec(), &STATIC_KEYS).await;
    let wrong_key = [("providerAccessKeyId", "revoked-key"), STATIC_KEYS[1]];
    let misspelt = [("userData", "<<BOOTSTRAP_TOKN>>"), STATIC_KEYS[0], STATIC_KEYS[1]];
    world.class("key", "AWS", spec(), &wrong_key).await;
    world.class("field", "AWS", provider_spec(json!({"ami": ""})), &STATIC_KEYS).await;
    world.class("misspelt", "AWS", spec(), &misspelt).await;
    world.class("provider", "AWZ", spec(), &STATIC_KEYS).await;
    world.class("allowed", "AWS", spec(), &[("podIdentity", "irsa")]).await;
    let token_file = [("workloadIdentityTokenFile", "/tokens/aws"), ("roleARN", ROLE_ARN)];
    world.class("file", "AWS", spec(), &token_file).await;
    world.class("identity", "AWS", spec(), &[("podIdentity", "eks-pod-identity")]).await;
    world.apply(manifests::class("secret", "AWS", spec(), &world.namespace, "secret")).await;
    world.driver("fake", json!({}), Some(b"no component")).await;
    world
        .until_object(Kind::Secret, "rootstock-driver-aws-status", "exists", Value::is_object)
        .await;
    world
        .until_object(Kind::Secret, "rootstock-driver-fake-status", "exists", Value::is_object)
        .await;

    let found = doctor(&world, &[]).await;
    found.find("problem drivers", "ConfigMap driver-fake is refused");
    found.find("problem classes: key", "AuthFailure");
    found.find("problem classes: field", "providerSpec.ami");
    found.find("problem classes: misspelt", "did you mean <<BOOTSTRAP_TOKEN>>");
    found.find("problem classes: provider", "no driver is built in");
    found.find("problem classes: secret", "Secret \"secret\" not found");
    found.find("problem classes: identity", "--driver-pod-identity");
    found.find("skipped classes: allowed", "Only the pod has its credentials");
    found.find("skipped classes: file", "Only the pod has its credentials");
    assert!(!found.0.concat().contains(STATIC_KEYS[1].1));

    world.delete(Kind::ConfigMap, "driver-fake").await;
    world.delete(Kind::MachineClass, "identity").await;
    for class in ["key", "field", "misspelt", "provider", "secret"] {
        good(class).await;
    }
    ec2.plant("stray");
    let found = doctor(&world, &[]).await;
    found.assert_ok("drivers");
    found.assert_ok("classes");
    found.find("ok classes: key", "list 1 VM.");
    assert_eq!((ec2.instance_count(), ec2.live().len()), (1, 1));
    assert_eq!(world.gateway.refused(), [] as [String; 0]);
}

#[tokio::test]
async fn a_driver_whose_signature_nobody_has_checked_gets_no_credentials() {
    let world = World::new().await;
    let ec2 = Ec2::for_world(&world).await;
    ec2.class(&world, "small", json!({})).await;
    let values = json!({"target": {"enabled": false}, "flags": {"driver-public-key": "/key.pub"}});
    chart::install(&world, values).await;
    doctor(&world, &[]).await.find("skipped classes: small", "checked its signature");
    assert_eq!(ec2.connections(), 0);
}
