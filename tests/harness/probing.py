"""What the tests of probes share: programs that are built once, and recordings that must not change them."""

from collections import Counter
from typing import Any

from harness.recording import Recording, record
from harness.workspace import Word, Workspace

_built: dict[tuple[str | None, ...], bytes] = {}


def build(work: Workspace, source: str, *flags: str, output: str = "prog", compiler: str | None = None) -> str:
    """Compiles a program of tests/programs/probed, unless an earlier test has."""
    key = (source, compiler, *flags)
    if key not in _built:
        work.compile(f"probed/{source}", "-pthread", *flags, output=output, compiler=compiler)
        _built[key] = (work.path / output).read_bytes()
    work.write(output, _built[key], 0o755)
    return f"./{output}"


def probe(work: Workspace, flags: str, *command: Word, **options: Any) -> Recording:
    """Records the command with flags that are split at spaces, and checks that it runs as it does natively."""
    native = work.run(*command, **options)
    result, recording = record(work, *command, flags=("--wait-all", *flags.split()), **options)
    assert (result.status, result.stdout) == (native.status, native.stdout), result.stderr
    assert recording.info["status"] == "complete"
    assert sum(row["calls"] for row in recording.report("--view", "calls")["rows"]) == recording.total("calls")
    return recording


def bare(frame: str) -> str:
    return frame.partition("(")[0].rpartition("::")[2]


def call_paths(recording: Recording) -> dict[str, int]:
    """Calls by their stacks, as in {"outer;inner": 3}."""
    paths: Counter[str] = Counter()
    for frames, calls in recording.stacks(metric="calls").rows:
        paths[";".join(map(bare, frames))] += calls
    return dict(paths)


def call_counts(recording: Recording) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for row in recording.report("--metric", "calls")["rows"]:
        counts[bare(row["function"])] += row["self"]
    return dict(+counts)
