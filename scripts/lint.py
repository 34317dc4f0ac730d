"""Runs the static checks on the files named, or on the whole project. `./dev lint` prepares the build folders."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import layers

SOURCE_FOLDERS = (".ci", "bench", "examples", "include", "scripts", "src", "tests")
GCC_BUILD = Path("build/lint-gcc")
CLANG_BUILD = Path("build/lint-clang")
TIDY_PASSES = CLANG_BUILD / "tidy-passes"

# For the programs that tests and benchmarks compile themselves. They are written for gcc's attributes.
LOOSE_FLAGS = ["-Wall", "-Wextra", "-Wno-unknown-attributes", "-O2"]
GCC_DIALECT = ["-std=gnu++17", "-fsized-deallocation"]

# With its default of 225,000 steps for each function, the analyzer takes ten times as long as all other checks.
ANALYZER_BUDGET = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=15000")

Check = Callable[[list[Path]], Iterable[str]]


def complaints(*command: str | Path) -> list[str]:
    """The command's output, if it fails."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    return [done.stdout.rstrip() or f"{command[0]} ended with status {done.returncode}"] if done.returncode else []


def with_suffix(files: list[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix in suffixes]


def run_on(files: list[Path], *command: str) -> list[str]:
    return complaints(*command, *files) if files else []


def check_format(files: list[Path]) -> list[str]:
    return run_on(with_suffix(files, ".c", ".h", ".cpp"), "clang-format", "--dry-run", "--Werror")


def check_shell(files: list[Path]) -> list[str]:
    return run_on([file for file in files if re.match(rb"#!.*\b(ba)?sh\n", file.read_bytes())], "shellcheck")


def check_python_style(files: list[Path]) -> list[str]:
    return run_on(with_suffix(files, ".py"), "flake8")


def check_python_types(files: list[Path]) -> list[str]:
    typed = [file for file in with_suffix(files, ".py") if "tests" not in file.parts or "harness" in file.parts]
    return run_on(typed, "mypy")


@cache
def digest_of(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


def tidy_fingerprint(file: Path, flags: list[str]) -> str:
    """Stands for all that clang-tidy's verdict depends on: itself, its settings, the flags and every file included."""
    rule = subprocess.run(["clang", "-M", *flags, file], capture_output=True, text=True).stdout
    sources = map(Path, shlex.split(rule.replace("\\\n", ""))[1:])
    settings = (folder / ".clang-tidy" for folder in file.resolve().parents)
    inputs = [Path(shutil.which("clang-tidy") or ""), file, *sources, *settings]
    digests = [digest_of(path) for path in inputs if path.is_file()]
    return hashlib.sha256(repr((file, flags, digests)).encode()).hexdigest()


def compile_flags(command: str) -> list[str]:
    words = shlex.split(command)
    return words[1:words.index("-o")]


def check_tidy(files: list[Path]) -> Iterator[str]:
    """It takes longer than all other checks together, so a file that has passed is not read again until it changes."""
    database = json.loads((CLANG_BUILD / "compile_commands.json").read_text())
    built = {Path(entry["file"]).resolve(): compile_flags(entry["command"]) for entry in database}
    TIDY_PASSES.mkdir(exist_ok=True)

    def tidy(file: Path) -> list[str]:
        flags = built.get(file.resolve(), LOOSE_FLAGS + (GCC_DIALECT if file.suffix == ".cpp" else []))
        stamp = TIDY_PASSES / tidy_fingerprint(file, flags)
        found = [] if stamp.exists() else complaints("clang-tidy", "--quiet", file, "--", *flags, *ANALYZER_BUDGET)
        if not found:
            stamp.touch()
        return found

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for found in pool.map(tidy, with_suffix(files, ".c", ".cpp")):
            yield from found


def check_layers(_files: list[Path]) -> Iterator[str]:
    return layers.structure_faults(Path("src"))


def check_warnings(_files: list[Path]) -> Iterator[str]:
    for build in (GCC_BUILD, CLANG_BUILD):
        yield from complaints("ninja", "-C", build, "-k", "0", "all", "unit_tests")


def check_freestanding(_files: list[Path]) -> Iterator[str]:
    for build in (GCC_BUILD, CLANG_BUILD):
        yield from layers.freestanding_faults(Path("src"), build)


FILE_CHECKS: dict[str, Check] = {
    "clang-format": check_format,
    "shellcheck": check_shell,
    "flake8": check_python_style,
    "mypy": check_python_types,
    "layers": check_layers,
    "clang-tidy": check_tidy,
}
BUILD_CHECKS: dict[str, Check] = {
    "gcc and clang warnings": check_warnings,
    "freestanding symbols": check_freestanding,
}


def files_under(paths: Iterable[Path]) -> list[Path]:
    return sorted(file for path in paths for file in (path, *path.rglob("*")) if file.is_file())


def main(arguments: list[str]) -> int:
    for argument in arguments:
        if not os.path.exists(argument):
            print(f"lint: {argument}: no such file or folder in {Path.cwd()}", file=sys.stderr)
            return 2
    files = files_under(map(Path, arguments or ("dev", *SOURCE_FOLDERS)))
    failed = False
    for name, check in (FILE_CHECKS if arguments else FILE_CHECKS | BUILD_CHECKS).items():
        faults = list(check(files))
        print(*faults, f"lint: {name}: {'FAILED' if faults else 'ok'}", sep="\n", flush=True)
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
