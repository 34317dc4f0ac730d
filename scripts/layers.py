"""Holds the folders under src/ to the layering: who may include whom, and what freestanding code may call."""

import graphlib
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FOLDERS_OF_LAYER = {
    "freestanding": ("base", "arch", "unwind", "wire"),
    "target": ("agent", "lib", "plugin", "runtimes"),
    "services": ("util", "os", "object", "decode", "counters", "experiment", "ingest"),
    "collection": ("inject", "probe", "record", "sim", "import"),
    "analysis": ("query", "views", "export"),
    "front": ("why", "server", "cli"),
}
LAYER_OF_FOLDER = {folder: layer for layer, folders in FOLDERS_OF_LAYER.items() for folder in folders}

# Besides its own.
LAYERS_BELOW = {
    "freestanding": (),
    "target": ("freestanding",),
    "services": ("freestanding",),
    "collection": ("freestanding", "services"),
    "analysis": ("freestanding", "services"),
    "front": ("freestanding", "services", "collection", "analysis"),
}

# What a compiler may refer to even in freestanding code, and the data by which the agent finds loaded code.
FREESTANDING_MAY_NEED = {"memcpy", "memmove", "memset", "memcmp", "_GLOBAL_OFFSET_TABLE_", "_DYNAMIC", "_r_debug",
                         "__ehdr_start", "__etext"}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


@dataclass(frozen=True)
class Module:
    folder: Path
    freestanding: bool
    uses: tuple[str, ...]


def read_module(folder: Path) -> Module:
    """Reads the folder's call of sonde_module(). A folder without one may use nothing."""
    lists = folder / "CMakeLists.txt"
    text = re.sub(r"#.*", "", lists.read_text()) if lists.exists() else ""
    call = re.search(r"sonde_module\(([^)]*)\)", text)
    arguments = call[1] if call else ""
    uses = re.search(r"\bUSES\b([a-z0-9_\s]*)", arguments)
    return Module(folder, "FREESTANDING" in arguments.split(), tuple(uses[1].split()) if uses else ())


def read_modules(src: Path) -> dict[str, Module]:
    return {folder.name: read_module(folder) for folder in sorted(src.iterdir()) if folder.is_dir()}


def layer_faults(name: str, module: Module) -> Iterator[str]:
    layer = LAYER_OF_FOLDER.get(name)
    if layer is None:
        yield f"{module.folder}: belongs to no layer; add it to scripts/layers.py"
        return
    if layer == "freestanding" and not module.freestanding:
        yield f"{module.folder}: must be declared FREESTANDING"
    for used in module.uses:
        if LAYER_OF_FOLDER.get(used) not in (layer, *LAYERS_BELOW[layer]):
            yield f"{module.folder}: the {layer} layer may not use {used}"


def included_folder(source: Path, header: str, src: Path) -> str | None:
    """The folder under src/ in which the compiler finds the header, if it finds it in any."""
    for start in (source.parent, src):
        found = Path(os.path.normpath(start / header))
        if found.is_file() and found.is_relative_to(src):
            return found.relative_to(src).parts[0]
    return None


def include_faults(name: str, module: Module) -> Iterator[str]:
    for source in sorted(module.folder.rglob("*.[chS]")):
        for number, line in enumerate(source.read_text().splitlines(), 1):
            include = INCLUDE.match(line)
            folder = include and included_folder(source, include[1], module.folder.parent)
            if folder and folder not in (name, *module.uses):
                yield f"{source}:{number}: includes from {folder}, which is not among the USES of {name}"


def structure_faults(src: Path) -> Iterator[str]:
    modules = read_modules(src)
    for name, module in modules.items():
        yield from layer_faults(name, module)
        yield from include_faults(name, module)
    try:
        graphlib.TopologicalSorter({name: module.uses for name, module in modules.items()}).prepare()
    except graphlib.CycleError as cycle:
        yield f"{src}: a cycle: {' uses '.join(reversed(cycle.args[1]))}"


def symbols(library: Path, which: str) -> set[str]:
    command = ["nm", "--extern-only", "--format=just-symbols", which, str(library)]
    return set(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split())


def freestanding_faults(src: Path, build: Path) -> Iterator[str]:
    """Finds what the built freestanding libraries need from outside themselves."""
    libraries = [library for name, module in read_modules(src).items() if module.freestanding
                 for library in build.glob(f"src/{name}/libsonde_{name}.a")]
    allowed = FREESTANDING_MAY_NEED.union(*(symbols(library, "--defined-only") for library in libraries))
    for library in libraries:
        for symbol in sorted(symbols(library, "--undefined-only") - allowed):
            yield f"{library}: freestanding code needs {symbol}"
