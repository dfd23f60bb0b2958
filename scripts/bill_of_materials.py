#!/usr/bin/env python3
"""Prints, as CycloneDX, the crates in the binary and its drivers, and the image's system packages."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from image import ROOTS, libraries_of, output_of, version_of

REPOSITORY = Path(__file__).resolve().parent.parent


def crates(*selection: str) -> Iterator[dict[str, object]]:
    tree = ["cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none"]
    manifest = f"--manifest-path={REPOSITORY / 'Cargo.toml'}"
    for line in filter(None, output_of(*tree, manifest, "--format={p}|{l}|", *selection).split("\n")):
        package, licence, _ = line.rsplit("|", 2)
        name, version = package.split()[0], package.split()[1].removeprefix("v")
        # Older crates write a choice of licences with a slash.
        licences = [{"expression": " OR ".join(part.strip() for part in licence.split("/"))}]
        purl = f"pkg:cargo/{name}@{quote(version)}"
        yield {"name": name, "version": version, "purl": purl, "licenses": licences if licence else []}


def system_packages(binary: Path) -> Iterator[dict[str, object]]:
    """Where dpkg does not know a file, it is listed by its path."""
    release = Path("/etc/os-release").read_text().splitlines()
    vendor = next(line[3:].strip('"') for line in release if line.startswith("ID="))
    for file in [*libraries_of(binary), ROOTS]:
        package = "ca-certificates" if file == ROOTS else owner_of(file)
        if not package or not shutil.which("dpkg-query"):
            yield {"type": "file", "name": file}
            continue
        name, version = output_of("dpkg-query", "-W", "-f=${Package} ${Version}", package).split()
        yield {"name": name, "version": version, "purl": f"pkg:deb/{vendor}/{name}@{quote(version)}"}


def owner_of(file: str) -> str:
    if not shutil.which("dpkg-query"):
        return ""
    # dpkg may know it on either side of the link from /lib to /usr/lib.
    real = os.path.realpath(file)
    search = ["dpkg-query", "--search", real, real.removeprefix("/usr")]
    return subprocess.run(search, capture_output=True, text=True, check=False).stdout.split(": ")[0]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} BINARY")
    binary = Path(sys.argv[1])
    drivers = [f"--package=rootstock-driver-{it.name}" for it in (REPOSITORY / "drivers").iterdir()]
    found = [*crates("--package=rootstock"), *crates("--target=wasm32-wasip2", *drivers)]
    if sys.platform == "linux":
        found += system_packages(binary)
    unique = {str(it.get("purl", it["name"])): {"type": "library", **it} for it in found}
    subject = {"type": "application", "name": "rootstock", "version": version_of(binary)}
    bill = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": subject},
        "components": [unique[key] for key in sorted(unique)],
    }
    print(json.dumps(bill, indent=1))


if __name__ == "__main__":
    main()
