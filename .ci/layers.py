"""Checks the Rust files for circles of imports, and for imports from a higher layer.

The layers are the groups of `mod` lines in src/lib.rs. A name counts for the file that defines it,
whatever re-exports it on the way. Test code may import anything.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Name = tuple[str, ...]

USE = re.compile(r"^\s*(pub(?:\([\w: ]+\))? )?use ([^;]+);", re.MULTILINE)
CHILD = re.compile(r"^(#\[cfg\(test\)\]\n)?(?:pub(?:\([\w: ]+\))? )?mod (\w+);", re.MULTILINE)


def expand(tree: str) -> Iterator[str]:
    """`a::{b, c::{d, e}}` is `a::b`, `a::c::d` and `a::c::e`."""
    prefixes = [""]
    for text, mark in re.findall(r"\s*([^{},]*?)\s*([{},])", tree + ","):
        if mark == "{":
            prefixes.append(prefixes[-1] + text)
        elif text:
            yield prefixes[-1] + text
        if mark == "}":
            prefixes.pop()


class Crate:
    def __init__(self, root: Path) -> None:
        self.files: dict[Name, Path] = {}
        self.code: dict[Name, str] = {}
        self.read((), root)
        self.aliases = {module: dict(self.brought(module)) for module in self.files}

    def read(self, module: Name, file: Path) -> None:
        code = re.sub(r"//.*", "", file.read_text(encoding="utf-8"))
        self.files[module], self.code[module] = file, code.split("#[cfg(test)]\nmod tests {")[0]
        folder = file.parent if file.stem in ("lib", "main", "mod") else file.with_suffix("")
        for is_test, child in CHILD.findall(self.code[module]):
            if not is_test:
                plain = folder / f"{child}.rs"
                self.read((*module, child), plain if plain.exists() else folder / child / "mod.rs")

    def absolute(self, module: Name, path: str) -> Name | None:
        """None for a path into another crate."""
        parts = path.split("::")
        if parts[0] not in ("crate", "self", "super") and (*module, parts[0]) not in self.files:
            return None
        name = module
        for part in parts:
            name = {"crate": (), "self": name, "super": name[:-1]}.get(part, (*name, part))
        return name

    def brought(self, module: Name) -> Iterator[tuple[str, Name]]:
        """Each name that a `use` brings into the module, with its whole path."""
        for _, tree in USE.findall(self.code[module]):
            for item in expand(tree):
                path, _, alias = item.partition(" as ")
                if name := self.absolute(module, path):
                    yield alias or name[-1], name

    def home(self, name: Name) -> Name:
        """The module that defines it."""
        end = max(end for end in range(len(name) + 1) if name[:end] in self.files)
        module, rest = name[:end], name[end:]
        if rest and (source := self.aliases[module].get(rest[0])):
            return self.home(source + rest[1:])
        return module

    def imports(self, module: Name) -> set[Name]:
        uses = USE.findall(self.code[module])
        paths = [it.split(" as ")[0] for public, tree in uses if not public for it in expand(tree)]
        names = [self.absolute(module, path) for path in paths]
        for path in set(re.findall(r"(?<![\w:])\w+(?:::\w+)*", USE.sub("", self.code[module]))):
            if path.split("::")[0] in self.aliases[module]:
                names.append((*module, *path.split("::")))
            elif "::" in path:
                names.append(self.absolute(module, path))
        return {self.home(name) for name in names if name} - {module}


def faults(crate: Crate, layers: dict[str, int]) -> Iterator[str]:
    graph = {module: crate.imports(module) for module in crate.files}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as circle:
        yield "a circle: " + " -> ".join(str(crate.files[it]) for it in reversed(circle.args[1]))
    for module, imports in graph.items():
        for other in imports:
            if module and other and layers.get(other[0], 0) < layers.get(module[0], 0):
                yield f"{crate.files[module]} imports from a higher layer: {crate.files[other]}"


if __name__ == "__main__":
    library, command = Crate(Path("src/lib.rs")), Crate(Path("src/bin/turnstore/main.rs"))
    groups = enumerate(library.files[()].read_text().split("// The layers")[1].split("\n\n"))
    layers = {name: depth for depth, group in groups for _, name in CHILD.findall(group)}
    found = [*faults(library, layers), *faults(command, {})]
    print(*found, f"layers: {len(library.files) + len(command.files)} files", sep="\n")
    sys.exit(bool(found))
