"""Names in recordings. tests/unit/test_object_symbolizer.py covers each form of debug information."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import ROOT, record

pytestmark = pytest.mark.usefixtures("sampling")

SOURCES = ROOT / "tests/programs/symbols"
HOT = ("work", "stir", "mix")


def build(work, *flags):
    return work.compile(SOURCES / "main.c", SOURCES / "work.c", *flags, output="app")


def build_stripped(work):
    """Leaves app and app.debug, and returns the build ID."""
    build(work, "-Wl,--build-id")
    work.build("objcopy", "--only-keep-debug", "app", "app.debug")
    work.build("strip", "app")
    return re.search(r"Build ID: (\w+)", work.build("readelf", "-n", "app"))[1]


def own_share(recording, *names):
    """The part of the time in user code that lies under these frames."""
    return recording.stacks().where(lambda frames: not frames[-1].startswith("[")).share(*names)


@pytest.mark.parametrize("flags", ["", "-static", "-no-pie -fuse-ld=mold", "-gsplit-dwarf -fuse-ld=lld", "-m32"])
def test_inlined_calls_are_frames_that_outlast_the_program(work, flags):
    result, recording = record(work, build(work, *flags.split()), "200")
    result.check()
    for file in [work.path / "app", *work.path.glob("*.dwo")]:
        file.unlink()
    assert own_share(recording, *HOT) > 0.8


def test_stripped_functions_are_one_frame_each(work):
    build_stripped(work)
    start = int(re.search(r"(\w+) T work", work.build("nm", "app.debug"))[1], 16)
    _, recording = record(work, "./app", "200")
    assert own_share(recording, f"app+{start:#x}") > 0.8


def test_vdso(work):
    _, recording = record(work, work.compile(SOURCES / "clock.c"))
    assert own_share(recording, "main", "clock_gettime", "__vdso_clock_gettime") > 0.1


def test_vdso_of_a_32_bit_process(work):
    _, recording = record(work, work.compile(SOURCES / "clock.c", "-m32"))
    in_vdso = {row["function"] for row in recording.report()["rows"] if row["object"] == "[vdso32]"}
    assert any(name.startswith("__vdso_clock_gettime") for name in in_vdso), in_vdso


def test_stripped_go(work):
    work.build("go", "build", "-ldflags=-s -w", "-o", "app", SOURCES / "mix.go", env={"CGO_ENABLED": "0"})
    _, recording = record(work, "./app")
    assert own_share(recording, "main.work", "main.stir", "main.mix") > 0.5


@pytest.mark.parametrize("is_program_shared", [False, True])
def test_debug_file_in_another_mount_namespace(work, is_program_shared):
    if work.run("unshare", "-rm", "mount", "-t", "tmpfs", "none", "/usr/lib/debug").status != 0:
        pytest.skip("this user may not mount on /usr/lib/debug in a namespace")
    build_id = build_stripped(work)
    folder = f"/usr/lib/debug/.build-id/{build_id[:2]}"
    script = (f"mount -t tmpfs none /usr/lib/debug && mkdir -p {folder} && "
              f"cp app.debug {folder}/{build_id[2:]}.debug && cp app {folder} && "
              f"exec {'.' if is_program_shared else folder}/app 500")
    result, recording = record(work, "unshare", "-rm", "sh", "-c", script)
    result.check()
    assert own_share(recording, *HOT) > 0.8


class DebugServer(ThreadingHTTPServer):
    """A debuginfod server on loopback. It never answers for a file that is None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            contents = self.server.files.get(self.path.split("/")[2], b"")
            if contents is None:
                self.server.is_closing.wait()
                return
            self.send_response(200 if contents else 404)
            self.send_header("Content-Length", str(len(contents)))
            self.end_headers()
            self.wfile.write(contents)

        def log_message(self, *arguments):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.files = {}
        self.is_closing = threading.Event()
        self.variables = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server_port}", "SONDE_DEBUGINFOD_TIMEOUT": "60"}


@pytest.fixture
def server():
    with DebugServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.is_closing.set()
        server.shutdown()


def test_debuginfod_is_asked_only_when_it_is_set_up(work, server):
    build_id = build_stripped(work)
    server.files[build_id] = (work.path / "app.debug").read_bytes()
    _, recording = record(work, "./app", "100")
    assert own_share(recording, *HOT) == 0
    assert not list(work.path.glob(".*"))
    _, recording = record(work, "./app", "200", env=server.variables)
    assert own_share(recording, *HOT) > 0.8


def test_silent_debuginfod_server_is_given_up_on_and_asked_again(work, server):
    build_id = build_stripped(work)
    server.files[build_id] = None
    result, recording = record(work, "./app", "100", env={**server.variables, "SONDE_DEBUGINFOD_TIMEOUT": "0.2"})
    assert result.status == 0 and "gave up asking debuginfod" in result.stderr
    assert any(warning.endswith("allow more seconds with SONDE_DEBUGINFOD_TIMEOUT")
               for warning in recording.info["warnings"])
    assert own_share(recording, "app+0x") > 0.8

    server.files[build_id] = (work.path / "app.debug").read_bytes()
    _, recording = record(work, "./app", "200", env=server.variables)
    assert own_share(recording, *HOT) > 0.8


@pytest.mark.parametrize("wrong_file, complaint", [("/bin/true", "does not match"), (__file__, "not an ELF file")])
def test_wrong_file_from_debuginfod_is_refused(work, server, wrong_file, complaint):
    with open(wrong_file, "rb") as file:
        server.files[build_stripped(work)] = file.read()
    result, recording = record(work, "./app", "100", env=server.variables)
    assert complaint in result.stderr
    assert own_share(recording, "app+0x") > 0.8
