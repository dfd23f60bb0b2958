//! The image's file system as the Dockerfile lays it out, entered without a container engine.

use std::fs;
use std::path::PathBuf;

use rootstock_tests::harness::*;

pub struct Image<'a> {
    world: &'a World,
    root: PathBuf,
}

/// What follows an instruction in the Dockerfile's last stage.
fn instruction(name: &str) -> String {
    let dockerfile = fs::read_to_string(repository("deploy/Dockerfile")).unwrap();
    dockerfile.lines().rev().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned()
}

impl<'a> Image<'a> {
    /// With the token of the ServiceAccount `machine-controller-manager` mounted, as in a pod.
    pub async fn assemble(world: &'a World) -> Self {
        let root = world.folder().join("root");
        let mut script = world.command(repository("scripts/image-root"), &[]);
        script.arg(binary()).arg(&root);
        run(script).await.success();

        let account = root.join("var/run/secrets/kubernetes.io/serviceaccount");
        fs::create_dir_all(&account).unwrap();
        fs::write(account.join("token"), world.token("machine-controller-manager").await).unwrap();
        fs::write(account.join("ca.crt"), world.plane.authority()).unwrap();
        fs::write(account.join("namespace"), &world.namespace).unwrap();
        run(world.command("chmod", &["-R", "a+rX", "root/var"])).await.success();
        Self { world, root }
    }

    /// The first container of a pod template, with the variables in its arguments filled in.
    pub fn container_of(&self, template: &Value) -> HostBuilder<'a> {
        let variables = items(&template["spec"]["containers"][0]["env"]);
        let fill_in = |argument: String, variable: &Value| {
            let value = match text(&variable["valueFrom"]["fieldRef"]["fieldPath"]) {
                "spec.nodeName" => "control-plane",
                "metadata.name" => "rootstock-1",
                _ => text(&variable["value"]),
            };
            argument.replace(&format!("$({})", text(&variable["name"])), value)
        };
        let args = crate::chart::args(template).into_iter();
        let args = Vec::from_iter(args.map(|it| variables.iter().fold(it.into(), fill_in)));
        assert!(!args.concat().contains("$("), "{args:?}");
        self.container(None, &Vec::from_iter(args.iter().map(String::as_str)))
    }

    /// A container with a pod spec's `command` and `args`. Only its address and port are added.
    pub fn container(&self, command: Option<&str>, args: &[&str]) -> HostBuilder<'a> {
        let entrypoint: [String; 1] = serde_json::from_str(&instruction("ENTRYPOINT")).unwrap();
        assert_eq!(instruction("WORKDIR"), "/");
        let (enter, options) = self.way_in(&instruction("USER"));
        let mut arguments: Vec<_> = options.iter().map(String::as_str).collect();
        arguments.push(command.unwrap_or(&entrypoint[0]));
        arguments.extend(args);
        let mut container = self.world.host().program(enter, &arguments);
        for flag in ["control-kubeconfig", "target-kubeconfig", "namespace", "leader-elect"] {
            container = container.without_flag(flag);
        }
        container
            .without_env("SSL_CERT_FILE")
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", self.world.plane.url().rsplit(':').next().unwrap())
    }

    /// Only root may chroot. Anyone else becomes the image's user in a user namespace.
    fn way_in(&self, user_and_group: &str) -> (PathBuf, Vec<String>) {
        let (root, (user, group)) = (self.root.display(), user_and_group.split_once(':').unwrap());
        assert_ne!(user, "0");
        if rustix::process::geteuid().is_root() {
            return (tool("chroot"), vec![format!("--userspec={user}:{group}"), root.to_string()]);
        }
        let mapping = [format!("--map-user={user}"), format!("--map-group={group}")];
        (tool("unshare"), mapping.into_iter().chain([format!("--root={root}")]).collect())
    }
}
