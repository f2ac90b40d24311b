"""Fails if files of `src` import each other in a circle, or folders do.

An import counts as one of the file that defines the item, whatever re-exports it on the way. Where several files
give one type its methods, a call to another file's method counts as an import too.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import permutations
from pathlib import Path

Module = tuple[str, ...]
Graph = dict[Module, set[Module]]

SOURCE = Path(__file__).resolve().parents[2] / "src"
USE = re.compile(r"^(?P<public>pub(?:\([\w: ]+\))? )?use (?P<tree>[^;]+);", re.MULTILINE)
PATH = re.compile(r"\b[a-z_]+(?:::\w+)+")
IMPL = re.compile(r"^impl(?:<[^>]*>)? (?P<type>\w+)(?:<[^>]*>)? \{(?P<body>.*?)^\}", re.MULTILINE | re.DOTALL)


def read_modules() -> dict[Module, str]:
    modules: dict[Module, str] = {}
    for file in sorted(SOURCE.rglob("*.rs")):
        parts = file.relative_to(SOURCE).with_suffix("").parts
        if "tests" not in parts and parts != ("main",):
            code = re.sub(r"^\s*//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0], flags=re.MULTILINE)
            modules[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = code
    return modules


def leaves(tree: str) -> Iterator[Module]:
    """The paths in `a::{b, c::d}`."""
    prefix, brace, rest = tree.strip().partition("{")
    if not brace:
        yield tuple(part for part in prefix.split(" as ")[0].split("::") if part != "self")
        return
    for branch in re.findall(r"(?:[^,{}]|\{[^}]*\})+", rest[:-1]):
        if branch.strip():
            yield from leaves(prefix + branch.strip())


class Crate:
    def __init__(self) -> None:
        self.modules = read_modules()

    def imported(self, module: Module) -> dict[str, Module]:
        return {path[-1]: path for use in USE.finditer(self.modules[module]) for path in leaves(use["tree"])}

    def home(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` names within `module`; `None` for another crate's item."""
        for at, name in enumerate(path):
            if name == "crate":
                module = ()
            elif name == "super":
                module = module[:-1]
            elif (*module, name) in self.modules:
                module = (*module, name)
            elif (onward := self.imported(module).get(name)) and onward[0] != name:
                return self.home(module, (*onward, *path[at + 1 :]))
            else:
                return module if at else None
        return module

    def imports(self, module: Module) -> set[Module]:
        code = self.modules[module]
        body = USE.sub("", code)
        paths = [tuple(path.split("::")) for path in PATH.findall(body)]
        for use in USE.finditer(code):
            for path in leaves(use["tree"]):
                is_used = not use["public"] or re.search(rf"\b{path[-1]}\b", body)
                # Where a module is imported, the paths through it say what is used.
                if is_used and (self.home(module, path) or ("",))[-1] != path[-1]:
                    paths.append(path)
        return {home for path in paths if (home := self.home(module, path)) not in (None, module) and home}

    def method_calls(self) -> Iterator[tuple[Module, Module]]:
        impls = [(module, found) for module, code in self.modules.items() for found in IMPL.finditer(code)]
        owner = {(module, found["type"]): self.home(module, (found["type"],)) or module for module, found in impls}
        for (caller, calling), (callee, called) in permutations(impls, 2):
            is_one_type = calling["type"] == called["type"]
            if is_one_type and owner[caller, calling["type"]] == owner[callee, called["type"]]:
                calls = set(re.findall(r"(?:self\s*\.|Self::)(\w+)\(", calling["body"]))
                if calls & set(re.findall(r"fn (\w+)", called["body"])):
                    yield caller, callee


def circles(graph: Graph) -> Iterator[list[Module]]:
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            circle: list[Module] = error.args[1]
            yield circle[::-1]
            graph[circle[1]].remove(circle[0])


def main() -> None:
    crate = Crate()
    edges = [(module, other) for module in crate.modules for other in crate.imports(module)]
    edges += crate.method_calls()
    faults: set[str] = set()
    for depth in range(1, max(map(len, crate.modules)) + 1):
        graph: Graph = {}
        for module, other in edges:
            if module[:depth] != other[:depth]:
                graph.setdefault(module[:depth], set()).add(other[:depth])
        faults |= {" -> ".join(map("::".join, circle)) for circle in circles(graph)}
    sys.exit("\n".join(sorted(faults)) or 0)


if __name__ == "__main__":
    main()
