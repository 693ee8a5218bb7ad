"""No cycle runs among the top modules of a crate.

A module depends on another if it names it after `crate::` or `super::`, or names an item that the
crate's root takes from it.
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def code(file: Path) -> str:
    return re.sub(r"//.*", "", file.read_text())


def first_names(text: str, prefix: str) -> Iterator[str]:
    """The first name of each path that starts with `prefix`."""
    for start in re.finditer(rf"(?<![\w:]){prefix}(\{{)?", text):
        rest = text[start.end() :]
        if not start[1]:
            yield from re.findall(r"^\w+", rest)
            continue
        listed = rest[: rest.index(";")]
        while (flat := re.sub(r"\{[^{}]*\}", "", listed)) != listed:
            listed = flat
        yield from re.findall(r"(?:^|,)\s*(\w+)", listed)


def dependencies(source: Path) -> dict[str, set[str]]:
    root = code(source / "lib.rs")
    modules = [name for name in re.findall(r"mod (\w+);", root) if name != "tests"]
    owners = {name: module for module in modules for name in first_names(root, f"{module}::")}
    owners |= {module: module for module in modules}
    graph: dict[str, set[str]] = {}
    for module in modules:
        graph[module] = set()
        for file in [source / f"{module}.rs", *(source / module).rglob("*.rs")]:
            upwards = "super::" * len(file.relative_to(source).parts)
            names = first_names(code(file), f"(?:crate::|{upwards})")
            graph[module] |= {owners[name] for name in names if name in owners} - {module}
    return graph


def main() -> None:
    members = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["members"]
    cycles = []
    for member in members:
        try:
            TopologicalSorter(dependencies(ROOT / member / "src")).prepare()
        except CycleError as error:
            cycles.append(f"{member}: {' -> '.join(reversed(error.args[1]))}")
    print(f"{len(members)} crates, {len(cycles)} with a cycle", *cycles, sep="\n")
    sys.exit(bool(cycles))


if __name__ == "__main__":
    main()
