#!/usr/bin/env python3
"""Fails if modules of a crate import each other in a circle.

A name counts against the module that defines it, however it is re-exported. A folder counts as
one module towards everything outside it. `mod x;` and `pub use` alone are no imports, and neither
`#[cfg(test)]` items nor a crate's tests/ folder are read. Only names are followed, not types, so
a method call is no import.
"""

import argparse
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

TOKEN = re.compile(
    r"""(?P<skip> //[^\n]* | /\*.*?\*/ | '(?:\\.[^']*|[^'\\])' | '\w+ )
      | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes) | "(?:\\.|[^"\\])*"
      | (?:r\#)?\w+ | :: | \.\. | \S""",
    re.VERBOSE | re.DOTALL,
)
WORD = re.compile(r"(r#)?\w+")
DEFINES = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
CLOSER = {"(": ")", "[": "]", "{": "}"}

Name = tuple[str, ...]


@dataclass(eq=False)
class Module:
    name: Name
    file: Path
    parent: "Module | None" = None
    children: dict[str, "Module"] = field(default_factory=dict)
    items: set[str] = field(default_factory=set)
    aliases: dict[str, Name] = field(default_factory=dict)
    globs: list[Name] = field(default_factory=list)
    mentions: dict[Name, int] = field(default_factory=dict)  # With the line of the first.

    def walk(self) -> Iterator["Module"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


class Reader:
    """Reads the names that one file defines, imports and mentions."""

    def __init__(self, file: Path) -> None:
        self.tokens: list[str] = []
        self.lines: list[int] = []
        self.at = 0
        text, line, read = file.read_text(encoding="utf-8"), 1, 0
        for match in TOKEN.finditer(text):
            line, read = line + text.count("\n", read, match.start()), match.start()
            if not match["skip"]:
                self.tokens.append(match[0])
                self.lines.append(line)

    def peek(self, offset: int = 0) -> str:
        at = self.at + offset
        return self.tokens[at] if 0 <= at < len(self.tokens) else ""

    def take(self) -> str:
        self.at += 1
        return self.peek(-1)

    def group(self) -> str:
        """Takes one token, or a bracket with all that it holds."""
        text = self.take()
        if closer := CLOSER.get(text):
            while self.peek() not in (closer, ""):
                text += self.group()
            text += self.take()
        return text

    def skip_item(self) -> None:
        is_field = self.peek(1) == ":" or self.peek(2) == ":" and self.peek() == "pub"
        while self.peek() not in ("}", ""):
            text = self.group()
            if text == ";" or text[0] == "{" or text == "," and is_field:
                return

    def path(self) -> Name:
        name = [self.take()]
        while self.peek() == "::" and WORD.fullmatch(self.peek(1)):
            self.take()
            name.append(self.take())
        return tuple(name)

    def use(self, module: Module, prefix: Name, is_reexport: bool) -> None:
        if self.peek() == "*":
            self.take()
            module.globs.append(prefix)
        elif self.peek() == "{":
            self.take()
            while self.peek() not in ("}", ""):
                self.use(module, prefix, is_reexport)
                self.at += self.peek() == ","
            self.take()
        else:
            line, name = self.lines[self.at], prefix + self.path()
            if self.peek() == "::" or name == ("::",):
                self.at += self.peek() == "::"
                return self.use(module, name, is_reexport)
            name = name[:-1] if name[-1] == "self" else name
            alias = name[-1]
            if self.peek() == "as":
                self.take()
                alias = self.take()
            module.aliases[alias] = name
            if not is_reexport:
                module.mentions.setdefault(name, line)

    def child(self, module: Module, folder: Path, elsewhere: str | None) -> None:
        name = self.take()
        child = module.children[name] = Module((*module.name, name), module.file, module)
        if self.take() == "{":
            return self.block(child, folder / name, is_top=True)
        flat = folder / f"{name}.rs"
        child.file = flat if flat.exists() else folder / name / "mod.rs"
        if elsewhere:
            child.file = module.file.parent / elsewhere
        Reader(child.file).block(child, child.file.parent if elsewhere else folder / name, is_top=True)

    def block(self, module: Module, folder: Path, is_top: bool) -> None:
        """Reads up to the closing brace. `is_top` says that what is defined here is the module's."""
        is_public, elsewhere = False, None
        while (token := self.peek()) not in ("}", ""):
            before = self.peek(-1)
            if token == "#" and self.peek(1) == "[":
                start = self.at = self.at + 1
                attribute = self.group()
                if re.match(r"\[cfg\((all\()?test\b", attribute):
                    self.skip_item()
                elif attribute.startswith("[path="):
                    elsewhere = attribute.split('"')[1]
                else:
                    self.at = start
            elif token == "pub":
                self.take()
                if self.peek() == "(" and self.peek(1) in ("crate", "super", "self", "in"):
                    self.group()
                is_public = self.peek() == "use"
            elif token == "use" and self.peek(1) != "<":
                self.take()
                self.use(module, (), is_public)
                is_public = False
            elif token == "mod" and self.peek(2) in (";", "{"):
                self.take()
                self.child(module, folder, elsewhere)
                elsewhere = None
            elif token == "{":
                self.take()
                self.block(module, folder, is_top and before == "!")
            elif not WORD.fullmatch(token):
                self.take()
            elif before in DEFINES or self.peek(-2) == "macro_rules":
                self.take()
                if is_top:
                    module.items.add(token)
            else:
                line, name = self.lines[self.at], self.path()
                is_field = before in (".", "::", "let") or len(name) == 1 and self.peek() == ":"
                if not is_field:
                    module.mentions.setdefault(name, line)
        self.take()


@dataclass(frozen=True)
class Item:
    home: Module


Asked = frozenset[tuple[Module, str]]


def look_up(module: Module, word: str, wants_module: bool, asked: Asked) -> Module | Item | None:
    """What one word means inside a module. A function may share its name with a module."""
    if word == "self":
        return module
    if word == "super":
        return module.parent
    if word == "crate":
        return look_up(module.parent, word, True, asked) if module.parent else module
    if wants_module and word in module.children:
        return module.children[word]
    if word in module.items and (word[0].isupper() or not wants_module):
        return Item(module)
    if (module, word) in asked:
        return None
    asked |= {(module, word)}
    if word in module.aliases:
        return resolve(module, module.aliases[word], wants_module, asked)
    if word in module.children:
        return module.children[word]
    for glob in module.globs:
        source = resolve(module, glob, True, asked)
        if isinstance(source, Module) and (found := look_up(source, word, wants_module, asked)):
            return found
    return None


def resolve(module: Module, name: Name, wants_module: bool, asked: Asked) -> Module | Item | None:
    """What a path means inside a module; None if it leaves the crate or is a local name."""
    for index, word in enumerate(name):
        found = look_up(module, word, wants_module or index + 1 < len(name), asked)
        if found is None and index > 0 and word not in module.aliases:
            return Item(module)  # A macro made it.
        if not isinstance(found, Module):
            return found
        module = found
    return module


def circles(root_file: Path) -> Iterator[list[str]]:
    """Each circle of a crate, as one line for each of its imports."""
    root = Module(("crate",), root_file)
    Reader(root_file).block(root, root_file.parent, is_top=True)
    # Two modules meet in their nearest common ancestor, which has a graph of itself and its children.
    graphs: dict[Name, dict[Name, dict[Name, str]]] = defaultdict(lambda: defaultdict(dict))
    for module in root.walk():
        for name, line in module.mentions.items():
            found = resolve(module, name, False, frozenset())
            if isinstance(found, Item) and found.home is not module:
                ours, theirs = module.name, found.home.name
                depth = max(n for n in range(len(ours) + 1) if ours[:n] == theirs[:n])
                place = f"{module.file}:{line}: {'::'.join(name)}"
                graphs[ours[:depth]][ours[: depth + 1]].setdefault(theirs[: depth + 1], place)
    for graph in graphs.values():
        while circle := find_circle(graph):
            yield [f"{'::'.join(a)} -> {'::'.join(b)}  ({graph[a].pop(b)})" for a, b in circle]


def find_circle(graph: dict[Name, dict[Name, str]]) -> list[tuple[Name, Name]]:
    # A pair that imports each other is the easiest to read, so those come first.
    for a, imported in graph.items():
        for b in imported:
            if a in graph.get(b, {}):
                return [(a, b), (b, a)]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(pairwise(reversed(error.args[1])))
    return []


def workspace_members() -> list[Path]:
    members = tomllib.loads(Path("Cargo.toml").read_text(encoding="utf-8"))["workspace"]["members"]
    return [folder for pattern in members for folder in sorted(Path().glob(pattern))]


def roots(crate: Path) -> list[Path]:
    patterns = ("src/lib.rs", "src/main.rs", "src/bin/*.rs", "src/bin/*/main.rs")
    return [file for pattern in patterns for file in sorted(crate.glob(pattern))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crates", nargs="*", type=Path, help="folders; by default, the workspace's")
    found = 0
    for crate in parser.parse_args().crates or filter(roots, workspace_members()):
        if not roots(crate):
            parser.error(f"{crate} has no src/lib.rs, src/main.rs or src/bin")
        for root in roots(crate):
            for circle in circles(root):
                found += 1
                print(f"A circle in {root}:", *circle, sep="\n  ")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
