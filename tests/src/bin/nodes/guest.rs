//! An emulated VM for an instance of the simulated EC2. It reaches only the servers that it is given.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use rootstock_devcluster::assets::cache_folder;
use rootstock_tests::ec2::{Instance, ZONE};
use rootstock_tests::harness::*;

/// The address of the `kubernetes` Service, and so the first of [`SERVICES`].
pub const API_SERVER: &str = "10.0.2.97";
pub const SERVICES: &str = "10.0.2.96/28";

pub struct Hypervisor {
    packages: PathBuf,
    folder: PathBuf,
    /// A guest's `ADDRESS:PORT`, and the loopback port that it leads to.
    servers: Vec<(String, u16)>,
}

/// Killed when dropped. If the test has failed, it prints the end of its console.
pub struct Guest(Process);

impl Hypervisor {
    pub async fn new(world: &World, servers: Vec<(String, u16)>) -> Self {
        let packages = cache_folder().expect("a cache folder").join("guest");
        assert!(packages.is_dir(), "run scripts/install-node-tools");
        let mut script = world.command("python3", &["-B"]);
        script.arg(repository("scripts/node_disk.py")).arg(&packages);
        script.arg(tool("kubelet").with_file_name("")).arg("disk");
        run(script).await.success();
        Self { packages, folder: world.folder().to_owned(), servers }
    }

    /// It loads `image` before it runs the instance's user data.
    pub fn boot(&self, instance: &Instance, image: Option<&Path>) -> Guest {
        let packages = self.packages.display();
        let forwards = self.servers.iter().map(|(address, port)| {
            format!(",guestfwd=tcp:{address}-cmd:'{packages}/bin/busybox' nc 127.0.0.1 {port}")
        });
        let network =
            format!("user,id=net,restrict=on,net=10.0.0.0/16{}", String::from_iter(forwards));
        let seed = self.write_seed(instance, image);
        let devices = format!(
            "-accel tcg -machine q35 -cpu Nehalem -smp 1 -m 2048 -nodefaults -display none -no-reboot
             -serial file:/dev/stdout -device virtio-net-pci,netdev=net,romfile= -device nvme,serial=1
             -drive id=root,file=disk,format=raw,if=none,snapshot=on -device nvme-ns,drive=root,nsid=1
             -drive id=seed,file={seed},format=raw,if=none -device nvme-ns,drive=seed,nsid=2"
        );
        // Left to measure its clock, an emulated CPU gets it wrong by a factor.
        let options = format!(
            "console=ttyS0 quiet panic=-1 root=/dev/nvme0n1 rootwait rw init=/usr/bin/init \
             mitigations=off no_timer_check tsc=reliable tsc_early_khz={}",
            clock_khz()
        );
        let mut qemu = Command::new("nice");
        qemu.arg(self.packages.join("usr/bin/qemu-system-x86_64")).args(devices.split_whitespace());
        qemu.args(["-netdev", &network, "-append", &options]).arg("-kernel").arg(self.kernel());
        for firmware in ["qemu", "seabios"] {
            qemu.arg("-L").arg(self.packages.join("usr/share").join(firmware));
        }
        let libraries = ["lib", "usr/lib"].map(|it| format!("{packages}/{it}/x86_64-linux-gnu"));
        qemu.env("LD_LIBRARY_PATH", libraries.join(":")).env("TMPDIR", &self.folder);
        qemu.env("QEMU_MODULE_DIR", format!("{}/qemu", libraries[1])).current_dir(&self.folder);
        let console = self.folder.join(format!("{}.log", instance.id));
        Guest(Process::spawn(&mut qemu, &console).expect("QEMU starts"))
    }

    fn kernel(&self) -> PathBuf {
        let files = fs::read_dir(self.packages.join("boot")).expect("a folder").flatten();
        let mut kernels =
            files.filter(|it| it.file_name().to_string_lossy().starts_with("vmlinuz"));
        kernels.next().expect("a kernel").path()
    }

    /// Gives the name of the second disk, a tar file.
    fn write_seed(&self, instance: &Instance, image: Option<&Path>) -> String {
        let name = format!("{}.tar", instance.id);
        let mut seed = tar::Builder::new(File::create(self.folder.join(&name)).expect("a file"));
        let image = image.map(|path| fs::read(path).expect("the image"));
        // Not the name that the driver reports, so only the provider ID can pair the Node.
        let host_name = format!("guest-{}", instance.id);
        let files = [
            ("hostname", host_name.as_bytes()),
            ("user-data", &instance.user_data),
            ("v1.availability_zone", ZONE.as_bytes()),
            ("v1.instance_id", instance.id.as_bytes()),
        ];
        for (path, content) in files.into_iter().chain(image.as_deref().map(|it| ("image.tar", it)))
        {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            seed.append_data(&mut header, path, content).expect("room for it");
        }
        seed.finish().expect("room for it");
        name
    }
}

impl Guest {
    /// Like [`until`], with a guest's patience. It fails as soon as the guest has ended.
    pub async fn until<O: Outcome>(
        &mut self,
        what: &str,
        mut probe: impl AsyncFnMut() -> O,
    ) -> O::Value {
        let found = until_within(secs(900), what, async || {
            assert_eq!(self.0.exit_status(), None, "the guest ended before {what}");
            tokio::time::sleep(secs(1)).await;
            probe().await
        });
        let found = found.await;
        println!("{:.0} {what}", jiff::Timestamp::now());
        found
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("---- the guest's console ----\n{}", self.0.last_lines(80));
        }
    }
}

fn clock_khz() -> u64 {
    let processors = fs::read_to_string("/proc/cpuinfo").expect("Linux");
    let line = processors.lines().find(|line| line.starts_with("cpu MHz"));
    let megahertz = line.and_then(|line| line.rsplit(' ').next()?.parse::<f64>().ok());
    (megahertz.expect("the processor's frequency") * 1000.0) as u64
}
