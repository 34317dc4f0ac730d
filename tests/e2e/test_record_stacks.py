"""Stacks through awkward frames and code are whole and rightly named, or marked; they are never invented."""

import os

import pytest

from harness import Recording, record, wait_until

pytestmark = pytest.mark.usefixtures("sampling")

NO_CFI = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
CHAIN = ("main", "outer", "inner", "spin")


def stacks_of(work, *command):
    result, recording = record(work, *command)
    result.check()
    return recording.stacks()


def assert_mostly_ends_in(stacks, *frames):
    """Most of the time is in stacks that end with exactly these frames."""
    assert stacks.where(lambda stack: stack[-len(frames):] == frames).total >= 0.8 * stacks.total > 0, stacks


@pytest.mark.parametrize("flags", [
    ("-O0",), ("-no-pie",), ("-static",), ("-static-pie",), ("-fuse-ld=lld",), ("-fno-omit-frame-pointer",),
    (*NO_CFI, "-O0"),
], ids=" ".join)
def test_stack_is_exact_however_the_program_is_built(work, flags):
    stacks = stacks_of(work, work.compile("call_chain.c", *flags))
    assert_mostly_ends_in(stacks, *CHAIN)
    assert stacks.through("[truncated]", "spin").total <= 0.02 * stacks.total, stacks


def test_without_cfi_or_frame_pointers_no_frame_is_invented(work):
    stacks = stacks_of(work, work.compile("call_chain.c", *NO_CFI, "-fomit-frame-pointer"))
    assert stacks.share("spin") >= 0.8, stacks
    for frames, _ in stacks.where(lambda frames: frames[-1] == "spin").rows:
        cut = frames[0] == "[truncated]"
        known = frames[frames.index("main"):] if "main" in frames else frames[1:]
        assert known == (CHAIN[-len(known):] if cut else CHAIN), frames


@pytest.mark.parametrize("arguments", [(), ("sigaltstack",)], ids=["same stack", "sigaltstack"])
def test_stack_goes_on_through_a_signal_handler(work, arguments):
    stacks = stacks_of(work, work.compile("signal_handler.c"), *arguments)
    assert stacks.share("main", "interrupted", "handler", "spin") >= 0.8, stacks


def test_alloca_and_realigned_frames(work):
    assert_mostly_ends_in(stacks_of(work, work.compile("dynamic_frames.c")), "main", "realigned", "variable", "spin")


def test_call_as_last_instruction_belongs_to_its_caller(work):
    stacks = stacks_of(work, work.compile("last_call.c"))
    assert_mostly_ends_in(stacks, "main", "ends_in_call", "never_returns", "spin")
    assert stacks.through("neighbour").rows == []


def test_loader_lock_held_and_all_signals_blocked(work):
    stacks = stacks_of(work, work.compile("loader_lock.c"))
    assert stacks.share("main", "dl_iterate_phdr", "visit", "spin") >= 0.8, stacks


def compile_plugin(work, output, function):
    return work.compile("plugin.c", "-shared", "-fPIC", f"-DWORK={function}", "-Wl,--build-id", output=output)


@pytest.fixture(params=["deleted", "replaced"])
def host_command(request, work):
    """A program that loads original_work(), and removes or replaces its file before calling it."""
    replacement = [compile_plugin(work, "new.so", "impostor_work")] if request.param == "replaced" else []
    return work.compile("plugin_host.c", "-ldl"), compile_plugin(work, "plugin.so", "original_work"), *replacement


def test_library_that_vanishes_after_loading_keeps_its_names(work, host_command):
    recorder = work.start("sonde", "record", "-o", "x.sonde", "--", *host_command)
    assert recorder.read_line() == "loaded"
    wait_until(lambda: Recording(work, "x.sonde").stacks(metric="wait").through("[syscall read]").total)
    recorder.finish().check()
    assert_mostly_ends_in(Recording(work, "x.sonde").stacks(), "main", "run", "original_work", "spin")


def test_library_that_vanishes_before_the_recorder_looks_never_gets_anothers_names(work, host_command):
    script = 'kill -STOP $PPID; (until ! test -e "${2:-$1}"; do sleep 0.001; done; kill -CONT $PPID) & exec "$0" "$@"'
    result, recording = record(work, "sh", "-c", script, *host_command)
    result.check()
    stacks = recording.stacks()
    assert stacks.through("impostor_work").rows == []
    assert stacks.through("plugin.so+").total > 0, stacks
    assert any("plugin.so" in warning for warning in recording.info["warnings"])


def test_names_outlast_the_binary(work):
    program = work.compile("call_chain.c")
    _, recording = record(work, program)
    os.remove(work.path / program)
    assert_mostly_ends_in(recording.stacks(), *CHAIN)


def test_generated_code_does_not_take_the_names_of_the_library_that_was_there(work):
    compile_plugin(work, "plugin.so", "library_work")
    stacks = stacks_of(work, work.compile("jit.c", "-ldl", "-fno-omit-frame-pointer"))
    assert stacks.share("main", "run", "library_work", "spin") == pytest.approx(0.5, abs=0.15), stacks
    generated = stacks.where(lambda frames: frames[-3:-1] == ("main", "call_generated"))
    assert generated.total == pytest.approx(0.5 * stacks.total, rel=0.3), stacks
    assert not {"run", "library_work", "spin"} & {frames[-1] for frames, _ in generated.rows}


def test_generated_code_that_holds_a_pointer_to_itself_is_left_by_its_frame_pointer(work):
    compile_plugin(work, "plugin.so", "library_work")
    stacks = stacks_of(work, work.compile("jit.c", "-ldl", "-fno-omit-frame-pointer", "-DLONG_CODE"))
    assert stacks.share("main", "call_generated", "[generated]") > 0.35, stacks


def test_32_bit_process_is_counted_and_named(work):
    program = work.compile("call_chain.c", "-m32")
    if work.run("sh", "-c", program).status != 0:
        pytest.skip("this kernel does not run 32-bit programs")
    result, recording = record(work, program)
    result.check()
    stacks = recording.stacks()
    assert stacks.total >= 0.9 * 300e6
    assert_mostly_ends_in(stacks, "spin")
    if stacks.share(*CHAIN) < 0.8:
        assert stacks.share("[truncated]", "spin") >= 0.8, stacks
        assert any("32-bit" in warning for warning in recording.info["warnings"])


def test_distributions_stripped_compiler_unwinds_to_main(work):
    work.write("unit.cpp", "#include <map>\n#include <regex>\nstd::map<int, std::string> names{{1, \"one\"}};\n")
    result, recording = record(work, "g++", "-O2", "-c", "unit.cpp")
    result.check()
    assert {"g++", "cc1plus", "as"} <= {thread["name"] for thread in recording.info["threads"]}
    sampled = recording.stacks().where(lambda frames: frames[-1] not in ("[kernel]", "[unsampled]"))
    assert sampled.share("[truncated]") <= 0.01, sampled.through("[truncated]")
    assert sampled.share("__libc_start_main") >= 0.9, sampled
