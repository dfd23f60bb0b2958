//! The getting-started page, with simulated kubelets. `make test-nodes` has a real one.

use rootstock_tests::ec2::{Ec2, STATIC_KEYS};
use rootstock_tests::harness::*;

use crate::chart::NAME;
use crate::image::Image;

/// It must be a script that a shell can read, with nothing left to fill in.
async fn assert_complete(world: &World, user_data: &str) {
    world.write("launched.sh", user_data);
    run(world.command("sh", &["-n", "launched.sh"])).await.success();
    let is_placeholder =
        |word: &str| word.len() > 2 && word.chars().all(|it| it.is_ascii_uppercase() || it == '_');
    assert!(!user_data.split('@').any(is_placeholder), "{user_data}");
    assert!(user_data.contains(rootstock_api::keys::STARTUP_TAINT));
}

#[tokio::test]
async fn the_guide_leads_from_the_chart_to_a_rolled_pool_and_back() {
    let world = World::for_guide(PlaneOptions::default()).await;
    world.init_kubeadm("api.test.invalid:6443").await;
    world.kubelets.boot(Boot::new("control-plane", ""));
    world.follow_guide("Install the chart", &[("REGISTRY", "none.invalid")]).await;
    let ec2 = Ec2::for_world(&world).await;
    let template = world.get(Kind::Deployment, NAME).await["spec"]["template"].take();
    let host = Image::unpack(&world).await.container_of(&template).start().await;
    until("it leads", async || host.metric("rootstock_leader", &[]).await == Some(1.0)).await;

    let k3s = [("K3S_SERVER", "k3s.test.invalid:6443"), ("K3S_CA_HASH", "K10abc")];
    world.follow_guide("For k3s", &k3s).await;
    let user_data = std::fs::read_to_string(world.folder().join("user-data")).unwrap();
    assert_complete(&world, &user_data).await;
    assert!(user_data.contains("K10abc::<<BOOTSTRAP_TOKEN>>"));

    world.follow_guide("For kubeadm", &[]).await;
    let keys =
        [("AWS_ACCESS_KEY_ID", STATIC_KEYS[0].1), ("AWS_SECRET_ACCESS_KEY", STATIC_KEYS[1].1)];
    let findings = world.follow_guide("Make the class", &keys).await;
    for passed in ["kubeadm join can find", "its credentials list 0 VMs", "0 problems"] {
        assert!(findings.contains(passed), "{findings}");
    }
    assert_eq!(ec2.instance_count(), 0);

    let nodes = world.follow_guide("Make the pool", &[]).await;
    assert!(nodes.contains(" Ready "), "{nodes}");
    let first = ec2.live().remove(0);
    let user_data = String::from_utf8(first.user_data).unwrap();
    assert_complete(&world, &user_data).await;
    assert!(user_data.contains("join 'api.test.invalid:6443'") && !user_data.contains("<<BOOT"));

    world.follow_guide("Roll the pool", &[]).await;
    world.until_running(1).await;
    let [second] = &ec2.live()[..] else { panic!("not one VM") };
    assert_eq!(second.request.get("InstanceType"), Some("m5.xlarge"));

    world.follow_guide("Add the autoscaler", &[("AUTOSCALER_IMAGE", "none.invalid/app")]).await;
    let runs = |it: &Value| it["status"]["availableReplicas"] == 1;
    world.until_object(Kind::Deployment, "cluster-autoscaler", "has a pod", runs).await;
    let autoscaler = world.api.with_token(&world.token("cluster-autoscaler").await);
    assert!(autoscaler.get(Kind::Deployment, NAME).await.unwrap().is_some());
    let larger = json!({"spec": {"replicas": 2}});
    autoscaler.patch(Kind::MachineDeployment, "workers", &larger).await.unwrap();
    world.until_running(2).await;
    crate::pod::assert_never_forbidden(&host).await;

    world.follow_guide("Remove it all", &[]).await;
    assert!(ec2.live().is_empty());
    assert_eq!(world.list(Kind::Node).await.len(), 1);
}
