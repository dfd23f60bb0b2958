"""Runs import_cycles.py on small crates."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).with_name("import_cycles.py")


def check(**sources: str) -> subprocess.CompletedProcess[str]:
    """`a__b` is the file src/a/b.rs."""
    with tempfile.TemporaryDirectory() as crate:
        for name, text in sources.items():
            file = Path(crate, "src", name.replace("__", "/") + ".rs")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        command = [sys.executable, str(SCRIPT), "."]
        return subprocess.run(command, cwd=crate, capture_output=True, text=True, check=False)


def check_pair(b: str, lib: str = "") -> subprocess.CompletedProcess[str]:
    """`a` imports `b`, so any import of `a` in `b` closes a circle."""
    a = "use crate::b::B; pub struct A; pub fn make() {} words! { pub enum Word {} }"
    return check(lib=f"mod a; mod b; {lib}", a=a, b=f"pub struct B;\n{b}")


class ImportCycles(unittest.TestCase):
    def assert_circle(self, result: subprocess.CompletedProcess[str], line: str) -> None:
        self.assertEqual((result.returncode, result.stderr), (1, ""))
        self.assertIn(line, result.stdout)

    def assert_none(self, result: subprocess.CompletedProcess[str]) -> None:
        self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))

    def test_every_way_to_name_an_item_closes_a_circle(self) -> None:
        for b, lib in [
            ("use crate::a::A;", ""),
            ("use super::a::A as Other;", ""),
            ("use crate::{a::{self, A}, b};", ""),
            ("use crate::a; fn f() { a::make() }", ""),
            ("use crate::a::*; fn f(_: A) {}", ""),
            ('fn f() { println!("{}", crate::a::make()) }', ""),
            ("fn f<'a>(_: &'a str) { let _ = ('\"', super::a::A); }", ""),
            ("mod inner { use super::super::a::A; }", ""),
            ("use crate::A;", "pub use a::A;"),
            ("use crate::Word;", "pub use a::*;"),
            ("use crate::a::MadeByAMacro;", ""),
            ("pub use crate::a::A; fn f(_: A) {}", ""),
            ("#[cfg(test)] mod tests {} use crate::a::A;", ""),
        ]:
            with self.subTest(b):
                self.assert_circle(check_pair(b, lib), "crate::b -> crate::a  (src/b.rs:2: ")

    def test_what_is_no_import_closes_none(self) -> None:
        for b in [
            "",
            "pub use crate::a::A;",
            "/// [`crate::a::A`]\n/* crate::a::A */",
            'const TEXT: [&str; 2] = ["\\" crate::a::A", r#"" crate::a::A"#];',
            "#[cfg(test)] mod tests { use crate::a::A; }",
            "#[cfg(test)] mod tests;",
            "use other::a::A;",
            "use crate::a::*; fn f(b: B) { b.make() }",
        ]:
            with self.subTest(b):
                self.assert_none(check_pair(b))

    def test_a_child_may_use_its_parent_until_the_parent_uses_the_child(self) -> None:
        lib, child = "mod child; pub use child::Child; struct Parent;", "use super::Parent; pub struct Child;"
        self.assert_none(check(lib=lib, child=child))
        self.assert_circle(check(lib=lib + "fn f(_: Child) {}", child=child), "crate -> crate::child")

    def test_a_circle_may_be_long(self) -> None:
        a, b, c = "use crate::b::X;", "use crate::c::Y;", "use crate::a::Z;"
        self.assert_circle(check(lib="mod a; mod b; mod c;", a=a, b=b, c=c), "crate::c -> crate::a")

    def test_a_folder_is_one_module_from_outside(self) -> None:
        result = check(
            lib="mod a; mod b;",
            a__mod="pub mod low; mod high;",
            a__low="pub struct Low;",
            a__high="use crate::b::B;",
            b="use crate::a::low::Low; pub struct B;",
        )
        self.assert_circle(result, "crate::a -> crate::b  (src/a/high.rs:1: crate::b::B)")

    def test_a_folder_without_a_crate_is_refused(self) -> None:
        self.assertIn("has no src/lib.rs", check(other="").stderr)
