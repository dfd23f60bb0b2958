#!/usr/bin/env python3
"""Removes each guard of mutants.toml from a copy of the sources; the simulation must object."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CRATES = ["host/api", "host/lifecycle", "tests/simulation"]
BINARY = "simulate-mutant"
BATCH = 50


@dataclass(frozen=True)
class Mutant:
    promise: str
    guard: str
    file: str
    old: str
    new: str


class Copy:
    """A workspace of the simulation's crates. It shares the target folder, for the dependencies."""

    def __init__(self, folder: Path, profile: str) -> None:
        self.folder = folder
        self.profile = profile
        self.target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
        for crate in CRATES:
            # With fresh times, or cargo could take the last run's mutant for up to date.
            shutil.copytree(ROOT / crate, folder / crate, copy_function=shutil.copy)
        shutil.copy(ROOT / "Cargo.lock", folder)
        manifest = (ROOT / "Cargo.toml").read_text()
        manifest = re.sub(r"(?ms)^members = \[.*?\]", f"members = {CRATES}", manifest, count=1)
        # Another version and binary name keep mutants apart from the work tree's artifacts.
        manifest, found = re.subn(r'(?m)^version = ".*"$', 'version = "0.0.0-mutant"', manifest)
        if found != 1:
            sys.exit("Cargo.toml must have one `version` line")
        (folder / "Cargo.toml").write_text(manifest)
        binaries = folder / "tests/simulation/src/bin"
        (binaries / "simulate.rs").rename(binaries / f"{BINARY}.rs")

    def source(self, mutant: Mutant) -> Path:
        return self.folder / "host/lifecycle/src" / mutant.file

    def build(self) -> Path:
        command = ["cargo", "build", "--profile", self.profile, "--bin", BINARY]
        command += ["--target-dir", str(self.target)]
        built = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if built.returncode != 0:
            sys.exit(built.stderr)
        return self.target / ("debug" if self.profile == "dev" else self.profile) / BINARY


def breaches(binary: Path, first: int, count: int) -> dict[int, str]:
    """The promise that each failing seed breaks."""
    command = [str(binary), str(first), str(count)]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode not in (0, 1):
        sys.exit(f"the simulation ended with {run.returncode}: {run.stderr}")
    found = re.findall(r"(?m)^seed (\d+) breaks ([a-z-]+):", run.stdout)
    return {int(seed): promise for seed, promise in found}


def objecting_seed(copy: Copy, sound: Path, mutant: Mutant, seeds: int) -> int | None:
    """A seed that breaks the mutant's promise, and breaks none while the guard is in place."""
    source = copy.source(mutant)
    original = source.read_text()
    source.write_text(original.replace(mutant.old, mutant.new))
    binary = copy.build()
    source.write_text(original)
    for first in range(0, seeds, BATCH):
        for seed, promise in sorted(breaches(binary, first, BATCH).items()):
            if promise == mutant.promise and not breaches(sound, seed, 1):
                return seed
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only mutants whose promise or guard has one")
    parser.add_argument("--seeds", type=int, default=5000, help="the most to try per mutant")
    parser.add_argument("--profile", default="dev", help="the cargo profile")
    options = parser.parse_args()
    entries = tomllib.loads((HERE / "mutants.toml").read_text())["mutant"]
    mutants = [
        mutant
        for mutant in (Mutant(**entry) for entry in entries)
        if any(word in f"{mutant.promise} {mutant.guard}" for word in options.words or [""])
    ]
    if not mutants:
        parser.error("no mutant has any of those words")
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Copy(Path(folder), options.profile)
        for mutant in mutants:
            if copy.source(mutant).read_text().count(mutant.old) != 1:
                sys.exit(f"{mutant.file} must hold exactly one {mutant.old!r}")
        sound = Path(shutil.copy(copy.build(), Path(folder) / "sound"))
        for mutant in mutants:
            seed = objecting_seed(copy, sound, mutant, options.seeds)
            survivors += seed is None
            verdict = "NOT NOTICED" if seed is None else f"seed {seed}"
            print(f"{verdict:12} {mutant.promise}: {mutant.guard}", flush=True)
    print(f"The simulation noticed {len(mutants) - survivors} of {len(mutants)} missing guards.")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
