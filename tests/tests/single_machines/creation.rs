use super::*;

#[tokio::test]
async fn a_briefly_invisible_vm_is_initialized_before_its_node_takes_pods() {
    let world = World::new().await;
    let _host = world.start_host().await;
    world.cloud.inject(Operation::Initialize, Fault::Refuse(fake_refusal(5, "no such VM")));
    world.fake_class("small", json!({})).await;
    let machine = world.machine("m", "small").await;

    let vm = until("a VM is launched", async || world.cloud.vm(&machine)).await;
    let fenced = |node: &Value| has_taint(node, STARTUP_TAINT);
    world.until_object(Kind::Node, &vm.node_name, "it is tainted", fenced).await;
    until("initialization is retried", async || world.cloud.count(Operation::Initialize) >= 3)
        .await;
    let waiting = world.get(Kind::Machine, &machine).await;
    assert!(!["Pending", "Running"].contains(&phase(&waiting)), "{waiting}");
    assert!(fenced(&world.get(Kind::Node, &vm.node_name).await));

    world.cloud.mend();
    world.until_phase(&machine, "Running").await;
    assert!(world.cloud.vm(&machine).unwrap().initialized);
    assert!(!fenced(&world.get(Kind::Node, &vm.node_name).await));
}

#[tokio::test]
async fn a_host_killed_before_a_hidden_launch_answers_makes_one_vm() {
    let world = World::new().await;
    let mut host = world.start_host().await;
    world.cloud.inject(Operation::Launch, Fault::HangReply(secs(50)));
    world.fake_class("small", json!({"faults": {"lagSeconds": 8}})).await;
    let machine = world.machine("m", "small").await;
    let vm = until("a VM is launched", async || world.cloud.vm(&machine)).await;

    host.kill().await;
    world.cloud.mend();
    host.restart().await;
    let running = world.until_phase(&machine, "Running").await;
    assert_eq!(running["spec"]["providerID"], vm.provider_id());
    assert_eq!(world.cloud.vms().len(), 1);
}

#[tokio::test]
async fn lost_replies_make_one_vm() {
    let world = World::new().await;
    let _host = world.start_host().await;
    world.fake_class("small", json!({"faults": {"lostReplies": 2, "lagSeconds": 5}})).await;
    let machine = world.machine("m", "small").await;
    world.until_phase(&machine, "Running").await;
    assert_eq!(world.cloud.vms().len(), 1);
}

#[tokio::test]
async fn the_bootstrap_token_lasts_until_the_node_joins_and_is_never_logged() {
    let world = World::new().await;
    let mut host = world.host().flag("v", 9).start().await;
    world.kubelets.configure(|kubelets| kubelets.joining = false);
    world.fake_class("small", json!({})).await;
    let machine = world.machine("m", "small").await;
    world.until_phase(&machine, "Pending").await;
    assert_eq!(tokens_of(&world, &machine).await.len(), 1);

    // The kubelet registers only if the API server accepts the token in its user data.
    host.restart().await;
    world.kubelets.configure(|kubelets| kubelets.joining = true);
    world.until_phase(&machine, "Running").await;
    assert_eq!(tokens_of(&world, &machine).await.len(), 0);
    let user_data = world.cloud.vm(&machine).unwrap().user_data;
    assert!(user_data.starts_with(&format!("machine={machine}\n")));
    assert!(!host.log().contains(user_data.trim().rsplit('.').next().unwrap()));
}

#[tokio::test]
async fn a_machine_that_upstream_began_takes_up_the_vm_that_surfaces_later() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    let machine = world.unique("m");
    let mut begun = manifests::machine(&machine, "small");
    begun["metadata"]["finalizers"] = json!(["machine.sapcloud.io/machine-controller-manager"]);
    world.apply(begun).await;
    let vm = world.cloud.plant(&machine, secs(0));
    world.cloud.set_initialized(&vm.id, false);
    world.cloud.hide(&vm.id);

    let _host = world.host().flag("machine-witness-period", "1s").start().await;
    until("it is looked for", async || world.cloud.count(Operation::Describe) > 0).await;
    world.cloud.show(&vm.id);
    world.cloud.boot(&vm.id);
    let running = world.until_phase(&machine, "Running").await;
    assert_eq!(running["spec"]["providerID"], vm.provider_id());
    assert_eq!(world.cloud.count(Operation::Launch), 0);
    assert!(world.cloud.vm(&vm.id).unwrap().initialized);
}

#[tokio::test]
async fn a_machine_whose_node_is_late_names_the_certificate_that_nobody_approves() {
    let world = World::private().await;
    let _host = world.start_host().await;
    world.fake_class("small", json!({"faults": {"neverJoins": true}})).await;
    let machine = world.machine("m", "small").await;
    world.until_phase(&machine, "Pending").await;

    let secrets = world.api.in_namespace("kube-system").list(Kind::Secret).await.unwrap();
    let id = secrets.iter().find_map(|it| name(it).strip_prefix("bootstrap-token-")).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let pem = rcgen::CertificateParams::default().serialize_request(&key).unwrap().pem().unwrap();
    let request = json!({
        "metadata": {"name": "csr-late"},
        "spec": {
            "request": base64::Engine::encode(&base64::prelude::BASE64_STANDARD, pem),
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
            "usages": ["client auth"],
        },
    });
    let path = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
    let creation = (world.api.bare_request(reqwest::Method::POST, path).json(&request))
        .bearer_auth(world.plane.admin_token())
        .header("Impersonate-User", format!("system:bootstrap:{id}"))
        .header("Impersonate-Group", "system:masters");
    creation.send().await.unwrap().error_for_status().unwrap();

    let long_ago = jiff::Timestamp::now() - secs(240);
    let aged = json!({"status": {"currentStatus": {"lastUpdateTime": long_ago}}});
    world.patch(Kind::Machine, &format!("{machine}/status"), aged).await;
    let says_so = |it: &Value| it["status"].to_string().contains("csr-late is not approved");
    world.until_object(Kind::Machine, &machine, "names the request", says_so).await;
}
