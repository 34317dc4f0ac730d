"""A scratch folder in which commands run without privilege, with a plain environment and a time limit.

Started as root, every command runs as `nobody`, who may be unable to read the checkout. So sonde is copied out of it,
and only compilers run as the caller.
"""

import os
import pwd
import resource
import select
import shutil
import signal
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve()
PROGRAMS = ROOT / "tests" / "programs"
TIMEOUT = 120  # Seconds. It only ends a hang, so it is generous.

Word = str | Path

_PROGRAMS_BUILT: dict[tuple[str, ...], bytes] = {}
_NOBODY = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
_AS_USER: dict[str, Any] = {"user": _NOBODY.pw_uid, "group": _NOBODY.pw_gid, "extra_groups": []} if _NOBODY else {}


def _hand_over(folder: Path) -> None:
    """Makes everything in the folder the user's own."""
    if not _NOBODY:
        return
    for parent, folders, files in os.walk(folder):
        for name in (".", *folders, *files):
            path = os.path.join(parent, name)
            with suppress(FileNotFoundError):
                if os.lstat(path).st_uid == 0:
                    os.lchown(path, _NOBODY.pw_uid, _NOBODY.pw_gid)


def _user_can_enter(folder: Path) -> bool:
    return folder.is_dir() and (not _NOBODY or all(p.stat().st_mode & stat.S_IXOTH for p in (folder, *folder.parents)))


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    parent = None if _user_can_enter(Path(tempfile.gettempdir())) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="sonde-test-", dir=parent) as name:
        yield Path(name).resolve()


class CommandFailed(Exception):
    pass


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {TIMEOUT} s")
        time.sleep(0.02)


@dataclass(frozen=True)
class Result:
    status: int  # As a shell gives it: 128 + N after signal N.
    stdout: str  # Bytes that are not UTF-8 are kept as surrogates.
    stderr: str

    def check(self) -> "Result":
        if self.status != 0:
            raise CommandFailed(f"exit status {self.status}:\n{self.stderr}")
        return self


class Process:
    """A running command that leads a process group of its own."""

    def __init__(self, popen: "subprocess.Popen[bytes]") -> None:
        self.popen = popen
        self.pid = popen.pid

    def read_line(self) -> str:
        """Waits for a line of stdout, and reads no further."""
        assert self.popen.stdout
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([self.popen.stdout], [], [], TIMEOUT)[0]:
                raise TimeoutError(f"no line from {self.popen.args!r}")
            byte = os.read(self.popen.stdout.fileno(), 1)
            if not byte:
                raise EOFError(f"stdout ended after {line!r}: {self.finish()}")
            line += byte
        return os.fsdecode(line[:-1])

    def finish(self, stdin: str = "", timeout: float = TIMEOUT) -> Result:
        """Feeds and closes stdin, and waits for the command and for all who hold its stdout or stderr."""
        stdout, stderr = self.popen.communicate(os.fsencode(stdin), timeout)
        code = self.popen.returncode
        return Result(code if code >= 0 else 128 - code, os.fsdecode(stdout or b""), os.fsdecode(stderr or b""))

    def kill_group(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        with self.popen:
            pass


class Workspace:
    def __init__(self, path: Path, sonde_folder: Path) -> None:
        self.path = path
        search = [sonde_folder, *filter(_user_can_enter, map(Path, ("/usr/bin", "/bin", *os.get_exec_path())))]
        self.environment = {
            "PATH": os.pathsep.join(dict.fromkeys(map(str, search))),
            "HOME": str(path),
            "LANG": "C.UTF-8",
        }
        self.processes: list[Process] = []

    def write(self, name: str, content: str | bytes, mode: int = 0o644) -> Path:
        path = self.path / name
        path.write_bytes(os.fsencode(content))
        path.chmod(mode)
        return path

    def build(self, *command: Word, env: Mapping[str, str] | None = None) -> str:
        """Runs a build tool here as the caller, who can read the checkout. Returns its stdout."""
        done = subprocess.run(command, cwd=self.path, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, errors="replace", timeout=5 * TIMEOUT)
        return Result(done.returncode, done.stdout, done.stderr).check().stdout

    def compile(self, source: Word, *flags: Word, output: str | None = None, compiler: str | None = None) -> str:
        """Compiles with -O2 -g and returns "./OUTPUT". A relative source is one in tests/programs."""
        path = PROGRAMS / source
        output = output or path.stem
        self.build(compiler or ("g++" if path.suffix == ".cpp" else "gcc"), "-O2", "-g", "-o", output, path, *flags)
        return f"./{output}"

    def program(self, source: str, *flags: str) -> str:
        """Like compile(), for a program that needs nothing from this folder: it is built once for all tests."""
        name, key = Path(source).stem, (source, *flags)
        if key in _PROGRAMS_BUILT:
            (self.path / name).unlink(missing_ok=True)
            self.write(name, _PROGRAMS_BUILT[key], 0o755)
        else:
            _PROGRAMS_BUILT[key] = (self.path / self.compile(source, *flags)).read_bytes()
        return f"./{name}"

    def start(self, *command: Word, env: Mapping[str, str] | None = None, limits: Mapping[int, int] | None = None,
              prepare: Callable[[], object] | None = None, **popen_options: Any) -> Process:
        """Starts a command as the user. `env` adds variables, `limits` sets rlimits, `prepare` runs before the exec."""
        def before_exec() -> None:
            for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):  # Background jobs inherit these ignored.
                signal.signal(number, signal.SIG_DFL)
            for limit, value in {resource.RLIMIT_CORE: 0, **(limits or {})}.items():
                resource.setrlimit(limit, (value, value))
            if prepare:
                prepare()

        _hand_over(self.path)
        options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                                   "cwd": self.path, **_AS_USER, **popen_options}
        process = Process(subprocess.Popen(command, env={**self.environment, **(env or {})}, start_new_session=True,
                                           preexec_fn=before_exec, **options))
        self.processes.append(process)
        return process

    def run(self, *command: Word, stdin: str = "", timeout: float = TIMEOUT, **options: Any) -> Result:
        """Runs a command to its end. The options are those of start()."""
        return self.start(*command, **options).finish(stdin, timeout)

    def sonde(self, *arguments: Word, **options: Any) -> Result:
        return self.run("sonde", *arguments, **options)


@contextmanager
def installed_sonde() -> Iterator[Path]:
    """Copies the build to where the user can run it, and yields the folder that holds `sonde`."""
    with _temporary_folder() as prefix:
        for part in ("bin", "lib", "include"):
            shutil.copytree(BUILD / part, prefix / part)
        _hand_over(prefix)
        yield prefix / "bin"


@contextmanager
def workspace(sonde_folder: Path) -> Iterator[Workspace]:
    """A new workspace. Its files and processes go with it."""
    with _temporary_folder() as path:
        work = Workspace(path, sonde_folder)
        try:
            yield work
        finally:
            for process in work.processes:
                process.kill_group()
