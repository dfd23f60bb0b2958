//! The guide's pool, with a guest for each of its VMs. The controller runs outside them.

use std::path::Path;

use rootstock_api::keys::STARTUP_TAINT;
use rootstock_tests::cloud::Cloud;
use rootstock_tests::ec2::{Ec2, Instance, STATIC_KEYS, ZONE};
use rootstock_tests::harness::*;

use crate::guest::{Guest, Hypervisor};

const NAME: &str = "machine-controller-manager";

/// The chart's pods go to a simulated Node. The host stands in for them, with their user and groups.
pub async fn follow_guide(world: &World, ec2: &Ec2) -> Host {
    world.kubelets.boot(Boot::new("control-plane", ""));
    world.follow_guide("Install the chart", &[("REGISTRY", "none.invalid")]).await;
    world.driver("aws", ec2.driver_settings(), None).await;
    let deployment = world.get(Kind::Deployment, NAME).await;
    let args = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
    let groups = args.iter().map(text).find(|arg| arg.starts_with("--bootstrap-token"));
    let host =
        world.host().kubeconfig(&world.user_kubeconfig(NAME).await).flag("leader-elect", true);
    let host = host.arg(groups.expect("the tokens' groups")).start().await;
    until("it leads", async || host.metric("rootstock_leader", &[]).await == Some(1.0)).await;

    world.follow_guide("For kubeadm", &[]).await;
    let keys =
        [("AWS_ACCESS_KEY_ID", STATIC_KEYS[0].1), ("AWS_SECRET_ACCESS_KEY", STATIC_KEYS[1].1)];
    print!("{}", world.follow_guide("Make the class", &keys).await);
    world.tool("kubectl", &["apply", "-f", "examples/getting-started/pool.yaml"]).await.success();
    host
}

pub struct Pool<'a> {
    pub world: &'a World,
    pub ec2: &'a Ec2,
    pub hypervisor: &'a Hypervisor,
}

impl Pool<'_> {
    pub async fn joins_tainted(&self, host: &mut Host) -> (Guest, Instance) {
        let (world, instance) = (self.world, self.launched(1).await);
        world.until_phase(instance.name(), "Pending").await;
        // So that the taint can only be the kubelet's.
        host.kill().await;
        let mut guest = self.hypervisor.boot(&instance, None);
        let node = guest.until("a Node registers", async || self.node_of(&instance).await).await;
        assert!(has_startup_taint(&node), "{node}");
        host.restart().await;
        self.until_it_runs(&mut guest, &instance).await;
        (guest, instance)
    }

    pub async fn is_drained_under_a_budget(&self, (mut guest, instance): (Guest, Instance)) {
        let (world, labels) = (self.world, json!({"app": "web"}));
        let object = |kind: Kind, spec: Value| {
            let metadata = json!({"name": "web", "labels": labels});
            json!({"apiVersion": kind.api_version(), "kind": format!("{kind:?}"), "metadata": metadata, "spec": spec})
        };
        let container =
            json!({"name": "main", "image": "localhost/pause:1", "imagePullPolicy": "Never"});
        let pod = json!({"nodeSelector": {"pool": "workers"}, "terminationGracePeriodSeconds": 5, "containers": [container]});
        world.apply(object(Kind::Pod, pod)).await;
        let budget = json!({"minAvailable": 1, "selector": {"matchLabels": labels}});
        world.apply(object(Kind::PodDisruptionBudget, budget)).await;
        let healthy = async || {
            world.get(Kind::PodDisruptionBudget, "web").await["status"]["currentHealthy"] == 1
        };
        guest.until("a pod runs", healthy).await;

        world.delete(Kind::Machine, instance.name()).await;
        let names_budget = async || {
            let machine = world.get(Kind::Machine, instance.name()).await;
            let wait = text(&machine["status"]["lastOperation"]["description"]).to_owned();
            if wait.contains("/web") && wait.to_lowercase().contains("budget") {
                Ok(())
            } else {
                Err(wait)
            }
        };
        guest.until("the drain waits for the budget", names_budget).await;
        let is_live = || self.ec2.live().iter().any(|it| it.id == instance.id);
        holds("the pod and its VM stay", secs(25), async || is_live() && healthy().await).await;

        world.patch(Kind::PodDisruptionBudget, "web", json!({"spec": {"minAvailable": 0}})).await;
        guest.until("the drained VM is terminated", async || !is_live()).await;
        let pod = world.get(Kind::Pod, "web").await;
        assert_ne!(pod["status"]["phase"], "Running", "the VM went before its pod had stopped");
        drop(guest);
        world.until_gone(Kind::Machine, instance.name()).await;
        assert_eq!(self.node_of(&instance).await, None);
    }

    /// Gives the successor, which has `image`.
    pub async fn is_replaced_when_killed(&self, image: &Path) -> Guest {
        let instance = self.launched(2).await;
        let mut guest = self.hypervisor.boot(&instance, None);
        self.until_it_runs(&mut guest, &instance).await;
        drop(guest);
        self.world.until_phase(instance.name(), "Unknown").await;
        self.ec2.terminate(&instance.id, "Server.InternalError");

        let successor = self.launched(3).await;
        let mut guest = self.hypervisor.boot(&successor, Some(image));
        self.until_it_runs(&mut guest, &successor).await;
        self.world.until_running(1).await;
        assert_eq!(self.node_of(&instance).await, None);
        guest
    }

    async fn launched(&self, number: usize) -> Instance {
        until(&format!("VM {number} is launched"), async || self.ec2.instance_count() == number)
            .await;
        self.ec2.live().pop().expect("a live VM")
    }

    async fn until_it_runs(&self, guest: &mut Guest, instance: &Instance) {
        let runs =
            async || phase(&self.world.get(Kind::Machine, instance.name()).await) == "Running";
        guest.until(&format!("{} is Running", instance.name()), runs).await;
        assert!(!has_startup_taint(&self.node_of(instance).await.expect("its Node")));
    }

    async fn node_of(&self, instance: &Instance) -> Option<Value> {
        let id = format!("aws:///{ZONE}/{}", instance.id);
        let nodes = self.world.api.list(Kind::Node).await.expect("the Nodes");
        nodes.into_iter().find(|node| node["spec"]["providerID"] == id)
    }
}

fn has_startup_taint(node: &Value) -> bool {
    items(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == STARTUP_TAINT)
}
