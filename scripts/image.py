#!/usr/bin/env python3
"""Packs the container image as an OCI archive, with no container engine.

The same binary, libraries and trusted roots give the same bytes.
"""

import gzip
import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

PROGRAM = "usr/local/bin/rootstock"
ROOTS = "/etc/ssl/certs/ca-certificates.crt"
MEDIA_TYPE = "application/vnd.oci.image"
# By the machine field of an ELF header.
ARCHITECTURES = {62: "amd64", 183: "arm64"}


class File(NamedTuple):
    content: bytes = b""
    mode: int = 0o644
    link: str = ""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def version_of(binary: Path) -> str:
    return output_of(binary.resolve(), "--version").split()[-1]


def libraries_of(binary: Path) -> list[str]:
    return re.findall(r"(/\S+) \(0x", output_of("ldd", binary))


def file_system(binary: Path) -> dict[str, File]:
    licence = Path(__file__).resolve().parent.parent / "LICENSE"
    files = {
        PROGRAM: File(binary.read_bytes(), 0o755),
        # Gardener's first container runs ./machine-controller-manager.
        "machine-controller-manager": File(mode=0o777, link=PROGRAM),
        "machine-controller": File(mode=0o777, link=PROGRAM),
        ROOTS[1:]: File(Path(ROOTS).read_bytes()),
        "usr/share/doc/rootstock/LICENSE": File(licence.read_bytes()),
        "etc/nsswitch.conf": File(b"hosts: files dns\n"),
        "etc/passwd": File(b"nonroot:x:65532:65532::/:/sbin/nologin\n"),
        "etc/group": File(b"nonroot:x:65532:\n"),
    }
    for library in libraries_of(binary):
        files[library[1:]] = File(Path(library).read_bytes(), 0o755)
    return files


def archive(files: Mapping[str, File]) -> bytes:
    """In the order of their names, owned by root and dated 1970."""
    folders = {str(up) for name in files for up in PurePosixPath(name).parents} - {"."}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name in sorted(folders | set(files)):
            file, entry = files.get(name, File(mode=0o755)), tarfile.TarInfo(name)
            entry.mode, entry.size, entry.linkname = file.mode, len(file.content), file.link
            if name in folders:
                entry.type = tarfile.DIRTYPE
            elif file.link:
                entry.type = tarfile.SYMTYPE
            tar.addfile(entry, io.BytesIO(file.content))
    return buffer.getvalue()


def compressed(content: bytes) -> bytes:
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=4, mtime=0) as stream:
        stream.write(content)
    return buffer.getvalue()


def encoded(document: object) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def blob_path(content: bytes) -> str:
    return f"blobs/{digest(content).replace(':', '/')}"


def descriptor(kind: str, content: bytes) -> dict[str, object]:
    return {"mediaType": f"{MEDIA_TYPE}.{kind}", "digest": digest(content), "size": len(content)}


def rootstock_image(binary: Path) -> bytes:
    with binary.open("rb") as stream:
        header = stream.read(20)
    architecture = ARCHITECTURES.get(int.from_bytes(header[18:], "little"))
    if not header.startswith(b"\x7fELF") or not architecture:
        raise ValueError(f"{binary} is not a Linux program for amd64 or arm64")
    version = version_of(binary)
    facts = {"title": "rootstock", "version": version, "licenses": "Apache-2.0"}
    process = {
        "User": "65532:65532",
        "Env": ["PATH=/usr/local/bin"],
        "WorkingDir": "/",
        "Entrypoint": [f"/{PROGRAM}"],
        "ExposedPorts": {"10258/tcp": {}, "10259/tcp": {}},
        "Labels": {f"org.opencontainers.image.{key}": value for key, value in facts.items()},
    }
    return image(f"localhost/rootstock:{version}", architecture, file_system(binary), process)


def image(name: str, architecture: str, files: Mapping[str, File], process: object) -> bytes:
    platform, plain_layer = {"os": "linux", "architecture": architecture}, archive(files)
    layer = compressed(plain_layer)
    layers = {"type": "layers", "diff_ids": [digest(plain_layer)]}
    config = encoded({**platform, "config": process, "rootfs": layers})
    manifest = encoded(
        {
            "schemaVersion": 2,
            "mediaType": f"{MEDIA_TYPE}.manifest.v1+json",
            "config": descriptor("config.v1+json", config),
            "layers": [descriptor("layer.v1.tar+gzip", layer)],
        }
    )
    tag = name.rpartition(":")[2]
    names = {"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": name}
    listed = {**descriptor("manifest.v1+json", manifest), "platform": platform, "annotations": names}
    for_docker = {"Config": blob_path(config), "RepoTags": [name], "Layers": [blob_path(layer)]}
    return archive(
        {
            "oci-layout": File(encoded({"imageLayoutVersion": "1.0.0"})),
            "index.json": File(encoded({"schemaVersion": 2, "manifests": [listed]})),
            "manifest.json": File(encoded([for_docker])),
            **{blob_path(blob): File(blob) for blob in (layer, config, manifest)},
        }
    )


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(f"usage: {sys.argv[0]} BINARY OUTPUT_FILE")
    try:
        Path(sys.argv[2]).write_bytes(rootstock_image(Path(sys.argv[1])))
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"image: {error}")


if __name__ == "__main__":
    main()
