"""A program with a preloaded agent behaves as it does without."""

import os
import resource
import shutil
import signal

import pytest

from harness import Recording, record, wait_until

TIMER = ("--engine", "timer")


def record_unchanged(work, *command, **options):
    beside = work.start(*command, **options)
    result, recording = record(work, *command, flags=("-q", *TIMER), **options)
    native = beside.finish()
    assert (result.status, result.stdout) == (native.status, native.stdout), result.stderr
    assert "ld.so" not in result.stderr
    return recording


@pytest.fixture
def touchy(work):
    return work.program("touchy.c", "-pthread")


@pytest.mark.parametrize("way, function", [
    ("waits_for_any_signal", None), ("resets_all_handlers", None), ("cancels_threads", None),
    ("runs_coroutine", "on_tiny_stack"), ("starts_c11_thread", "in_c11_thread"),
    ("has_libc_start_thread", "in_libc_thread"), ("starts_programs", "shows_environment"),
    ("resets_by_system_call", None), ("leaves_main_thread", "outlives_main"),
])
def test_runs_unchanged_and_is_sampled(work, touchy, way, function):
    stacks = record_unchanged(work, touchy, way).stacks()
    assert stacks.share(function or way, "spin") >= 0.55, stacks


def test_handler_on_a_small_alternate_stack_is_not_overrun(work, touchy):
    assert record_unchanged(work, touchy, "has_small_signal_stack").total() >= 100e6


def test_every_way_to_start_a_program_is_followed(work, touchy):
    recording = record_unchanged(work, touchy, "starts_programs")
    children = [row["pid"] for row in recording.info["processes"] if row["command"] == "./touchy shows_environment"]
    assert len(children) == 5
    assert recording.info["warnings"] == []


def test_blocked_signal_leaves_the_time_labelled_and_does_not_survive_exec(work, touchy):
    recording = record_unchanged(work, touchy, "blocks_by_system_call")
    assert recording.stacks().share("[unsampled]") >= 0.9
    assert recording.total() >= 290e6


def test_program_that_enters_a_sandbox_is_not_killed_for_the_agents_sake(work, touchy):
    assert record_unchanged(work, touchy, "enters_sandbox").stacks().through("enters_sandbox", "spin").total >= 70e6


def test_program_that_overwrites_the_rings_harms_only_its_own_samples(work, touchy):
    recording = record_unchanged(work, touchy, "overwrites_agent")
    assert recording.info["status"] == "complete"
    assert any("overwritten" in warning for warning in recording.info["warnings"])
    assert 100e6 <= recording.total() < 200e6


@pytest.mark.parametrize("command", [
    ("env",), ("env", "-i", "env"), ("sh", "-c", "exec env"), ("env", "LD_PRELOAD=libm.so.6", "env"),
    ("sh", "-c", "tr -s '\\0' '\\n' </proc/$$/environ"), ("ls", "/proc/self/fd"),
    ("env", "LD_PRELOAD=libm.so.6", "grep", "-c", "libm.so", "/proc/self/maps"),
    ("sh", "-c", "LD_TRACE_LOADED_OBJECTS=1 /bin/true | wc -l"),
], ids=" ".join)
def test_environment_and_descriptors_are_the_programs_own(work, command):
    record_unchanged(work, *command)


@pytest.mark.parametrize("flag", ["-static", "-m32"])
@pytest.mark.parametrize("launcher", [(), ("env",), ("./script",)], ids=["command", "child", "interpreter"])
def test_program_without_our_loader_never_sees_the_preload(work, flag, launcher):
    program = work.program("touchy.c", "-pthread", flag)
    work.write("script", f"#!{program} shows_environment\n", 0o755)
    record_unchanged(work, *launcher, program, "shows_environment")


def test_timers_leave_the_last_pending_signals_to_the_program(work):
    limits = {resource.RLIMIT_SIGPENDING: 64}
    _, recording = record(work, work.program("steps.c"), "spin=30", flags=TIMER, limits=limits)
    assert recording.info["samples"] == 0
    assert any("ulimit -i" in warning for warning in recording.info["warnings"])


def test_program_does_not_wait_for_a_recorder_that_is_stopped(work, touchy):
    result, recording = record(work, touchy, "stops_recorder", flags=TIMER)
    assert result.check().stdout == "done\n"
    assert recording.total() >= 200e6


def test_exec_that_a_thread_makes_by_system_call_is_followed_and_counted_once(work, touchy):
    stacks = record_unchanged(work, touchy, "execs_in_thread").stacks()
    assert stacks.total == pytest.approx(200e6, rel=0.2), stacks
    assert stacks.through("in_c11_thread", "spin").total > 0, stacks


@pytest.mark.parametrize("compiler, flags", [("musl-gcc", ()), ("musl-gcc", ("-static",)), ("gcc", ("-static",))])
def test_timers_of_the_c_library_do_not_clash_with_the_agents(work, compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    program = work.compile("own_timer.c", "-pthread", *flags, compiler=compiler)
    assert record_unchanged(work, program).stacks().share("spin") >= 0.55


def test_sanitized_program_with_options_of_its_own_runs(work):
    options = work.write("options.c", 'const char *__asan_default_options(void) { return "detect_leaks=0"; }')
    program = work.compile("call_chain.c", options, "-fsanitize=address")
    assert record_unchanged(work, program).stacks().share("main", "outer", "inner", "spin") >= 0.7


def test_go_program_with_the_c_library(work):
    work.write("main.go", 'package main\n// #include <stdlib.h>\nimport "C"\nimport "os"\n'
               'func main() { x := int(C.abs(1)); for i := 0; i < 1e8; i++ { x = x*3 ^ i }\n'
               'os.Exit(x&1 + len(os.Environ())) }')
    work.build("go", "build", "-o", "main", "main.go")
    assert record_unchanged(work, "./main").stacks().share("main.main") >= 0.5


def test_java_runs(work):
    if not shutil.which("java"):
        pytest.skip("there is no java")
    assert record_unchanged(work, "java", "-version").stacks().through("JavaMain").total > 0


def test_valgrind_is_left_alone(work, touchy):
    if not shutil.which("valgrind"):
        pytest.skip("there is no valgrind")
    recording = record_unchanged(work, "valgrind", "-q", "--tool=none", touchy, "shows_environment")
    assert any("Valgrind" in warning for warning in recording.info["warnings"])


def test_installation_in_a_folder_that_the_loader_cannot_spell(work, sonde_folder):
    shutil.copytree(sonde_folder.parent, work.path / "a b:c")
    program = work.program("call_chain.c")
    result = work.run("a b:c/bin/sonde", "record", "-q", *TIMER, "-o", "x.sonde", "env", program).check()
    assert result.stderr == ""
    assert Recording(work, "x.sonde").stacks().share("main", "spin") >= 0.8


def test_missing_agent_is_named(work, sonde_folder):
    shutil.copytree(sonde_folder, work.path / "bin")
    result = work.run("bin/sonde", "record", *TIMER, "true")
    assert result.status == 125 and "libsonde-agent.so" in result.stderr


def test_program_runs_on_when_the_recorder_is_killed(work):
    steps = work.program("steps.c")
    script = f"{steps} spin=50 say=ready read spin=50; {steps} spin=50 say=after; env | grep -c SONDE; true"
    recorder = work.start("sonde", "record", *TIMER, "-o", "x.sonde", "sh", "-c", script)
    assert recorder.read_line() == "ready"
    wait_until(lambda: Recording(work, "x.sonde").stacks().through("spin").total)
    os.kill(recorder.pid, signal.SIGKILL)
    result = recorder.finish(stdin="\n")
    assert (result.stdout, result.stderr) == ("after\n0\n", "")
    assert Recording(work, "x.sonde").info["status"] == "incomplete"
