#!/usr/bin/env python3
"""Makes the disk of the guests of `make test-nodes`: containerd, a kubelet and tests/node."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from image import File, image, libraries_of

OWN_FILES = Path(__file__).resolve().parent.parent / "tests/node"
# In the order in which they are loaded.
MODULES = """virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci failover
net_failover virtio_net overlay veth"""
FOLDERS = "bin dev etc images lib/x86_64-linux-gnu lib64 proc root run seed sys tmp var/lib var/log"


def add_program(root: Path, program: Path, place: str) -> None:
    (root / place).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / place)
    is_dynamic = subprocess.run(["ldd", program], capture_output=True, check=False).returncode == 0
    for library in map(Path, libraries_of(program) if is_dynamic else []):
        is_loader = library.name.startswith("ld-")
        shutil.copy(library, root / ("lib64" if is_loader else "lib/x86_64-linux-gnu"))


def lay_out(root: Path, packages: Path, kubernetes: Path) -> None:
    for folder in FOLDERS.split():
        (root / folder).mkdir(parents=True)
    (root / "var/run").symlink_to("/run")
    (root / "bin/sh").symlink_to("busybox")
    add_program(root, packages / "bin/busybox", "bin/busybox")
    for name in ("bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr", "sbin/runc"):
        add_program(root, packages / "usr" / name, f"usr/bin/{Path(name).name}")
    for name in ("ptp", "host-local", "loopback"):
        add_program(root, packages / "usr/lib/cni" / name, f"opt/cni/bin/{name}")
    # The kubelet needs more of them than busybox offers.
    for name in ("mount", "umount"):
        add_program(root, Path("/bin", name), f"usr/bin/{name}")
    for name in ("kubeadm", "kubelet"):
        add_program(root, kubernetes / name, f"opt/kubernetes/{name}")
    for file in OWN_FILES.iterdir():
        shutil.copy(file, root / "usr/bin")
    (root / "modules").mkdir()
    for number, name in enumerate(MODULES.split()):
        module = next((packages / "lib/modules").rglob(f"{name}.ko"))
        shutil.copy(module, root / f"modules/{number:02}-{name}.ko")

    busybox = {"busybox": File((packages / "bin/busybox").read_bytes(), 0o755)}
    process = {"User": "65535", "Entrypoint": ["/busybox", "sleep", "2147483647"]}
    (root / "images/pause.tar").write_bytes(image("localhost/pause:1", "amd64", busybox, process))


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(f"usage: {sys.argv[0]} UNPACKED_PACKAGES KUBERNETES_BINARIES OUTPUT_FILE")
    packages, kubernetes, disk = map(Path, sys.argv[1:])
    libraries = (packages / folder / "x86_64-linux-gnu" for folder in ("lib", "usr/lib"))
    os.environ["LD_LIBRARY_PATH"] = ":".join(map(str, libraries))
    with tempfile.TemporaryDirectory() as root:
        lay_out(Path(root), packages, kubernetes)
        subprocess.run([packages / "sbin/mke2fs", "-qt", "ext4", "-d", root, disk, "4G"], check=True)


if __name__ == "__main__":
    main()
