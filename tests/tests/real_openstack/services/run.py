"""Runs a command while OpenStack's own services listen on loopback: `run.py LOGS COMMAND...`.

The command finds how to reach them in the JSON file that `REAL_OPENSTACK` names. Run this with
the Python that `scripts/install-test-tools openstack` installs.
"""

import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import contents
import service
import settings
from settings import REGIONS, SERVICES


@contextmanager
def process(
    folder: Path, logs: Path, name: str, *arguments: str, sockets: Sequence[int] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        f"OS_{name.upper()}_CONFIG_DIR": str(folder / name),
        f"OS_{name.upper()}_DISABLE_EVENTLET_PATCHING": "true",
        "OS_NEUTRON_CONFIG_FILES": "neutron.conf",
        # Keeps compiled files out of the repository.
        "PYTHONPYCACHEPREFIX": str(Path(sys.prefix, "pycache")),
    }
    command = [sys.executable, service.__file__, name, *arguments]
    with (
        (logs / f"{name}.log").open("ab") as log,
        subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=sockets,
        ) as child,
    ):
        try:
            yield child
        finally:
            child.kill()


def empty_databases(logs: Path) -> Path:
    """Making them takes minutes, so they are kept beside the packages."""
    recipe = json.dumps(service.MIGRATIONS)
    folder = Path(sys.prefix, "databases")
    stamp = folder / ".made"
    with Path(sys.prefix, "databases.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == recipe:
            return folder
        print("Making OpenStack's databases", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        settings.write(folder, dict.fromkeys(SERVICES, "http://127.0.0.1"))

        def migrate(name: str) -> None:
            for arguments in service.MIGRATIONS[name]:
                with process(folder, logs, name, "migrate", *arguments) as child:
                    if child.wait() != 0:
                        raise RuntimeError(f"cannot make the database of {name}")

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(migrate, SERVICES))
        stamp.write_text(recipe)
    return folder


def start(stack: ExitStack, logs: Path) -> Path:
    """The services run until `stack` closes."""
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="openstack-")))
    shutil.copytree(empty_databases(logs), folder, dirs_exist_ok=True)
    print("Starting OpenStack", file=sys.stderr)
    authority = import_module("trustme").CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        folder / "server.pem"
    )
    sockets = {name: [socket.create_server(("127.0.0.1", 0)) for _ in REGIONS] for name in SERVICES}
    urls = {
        region: {
            name: f"{scheme}://127.0.0.1:{sockets[name][index].getsockname()[1]}"
            for name in SERVICES
        }
        for index, (region, scheme) in enumerate(REGIONS.items())
    }
    settings.write(folder, urls["plain"])
    for name in SERVICES:
        numbers = [listener.fileno() for listener in sockets[name]]
        stack.enter_context(
            process(folder, logs, name, "serve", *map(str, numbers), sockets=numbers)
        )
        # From now on, a service that has ended refuses connections.
        for listener in sockets[name]:
            listener.close()
        if name == "keystone":
            contents.register(urls)
    facts = contents.furnish(urls["plain"]) | {
        "urls": urls,
        "caCert": authority.cert_pem.bytes().decode(),
    }
    (folder / "facts.json").write_text(json.dumps(facts, indent=2))
    return folder / "facts.json"


def main(logs: Path, command: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logs.mkdir(parents=True, exist_ok=True)
    for name in SERVICES:
        (logs / f"{name}.log").unlink(missing_ok=True)
    try:
        with ExitStack() as stack:
            facts = start(stack, logs)
            status = subprocess.run(
                command, env=os.environ | {"REAL_OPENSTACK": str(facts)}, check=False
            ).returncode
    except (RuntimeError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        return 130
    if status != 0:
        print(f"OpenStack's logs are in {logs}", file=sys.stderr)
    return status


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
