//! The image, unpacked and entered without a container engine.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rootstock_tests::harness::*;
use tokio::sync::OnceCell;

pub struct Image<'a> {
    world: &'a World,
    root: PathBuf,
    /// How the image says that its process is run.
    process: Value,
}

/// A folder with `image.tar`, and with its contents. All tests share one.
pub async fn built_image() -> &'static Path {
    static FOLDER: OnceCell<Scratch> = OnceCell::const_new();
    let build = async || {
        let folder = Scratch::new().unwrap();
        let (mut script, mut tar) =
            (Command::new(repository("scripts/image.py")), Command::new("tar"));
        script.arg(binary()).arg("image.tar").current_dir(folder.path());
        tar.args(["-xf", "image.tar"]).current_dir(folder.path());
        run(script).await.success();
        run(tar).await.success();
        folder
    };
    FOLDER.get_or_init(build).await.path()
}

impl<'a> Image<'a> {
    /// With the token of the ServiceAccount `machine-controller-manager` mounted, as in a pod.
    pub async fn unpack(world: &'a World) -> Self {
        let (layout, root) = (built_image().await, world.folder().join("root"));
        let blob = |of: &Value| layout.join("blobs").join(text(&of["digest"]).replace(':', "/"));
        let read = |path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
        let manifest = read(blob(&read(layout.join("index.json"))["manifests"][0]));
        let process = read(blob(&manifest["config"]))["config"].take();
        fs::create_dir(&root).unwrap();
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        let mut tar = world.command("tar", &["-C", "root", "-xpzf"]);
        tar.arg(blob(&manifest["layers"][0]));
        run(tar).await.success();

        let account = root.join("var/run/secrets/kubernetes.io/serviceaccount");
        fs::create_dir_all(&account).unwrap();
        fs::write(account.join("token"), world.token("machine-controller-manager").await).unwrap();
        fs::write(account.join("ca.crt"), world.plane.authority()).unwrap();
        fs::write(account.join("namespace"), &world.namespace).unwrap();
        run(world.command("chmod", &["-R", "a+rX", "root/var"])).await.success();
        Self { world, root, process }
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
        let [entrypoint] = items(&self.process["Entrypoint"]) else { panic!("{}", self.process) };
        assert_eq!(self.process["WorkingDir"], "/");
        let (enter, options) = self.way_in(text(&self.process["User"]));
        let mut arguments: Vec<_> = options.iter().map(String::as_str).collect();
        arguments.push(command.unwrap_or(text(entrypoint)));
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
