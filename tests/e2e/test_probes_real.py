"""Probes on all functions of real programs."""

import re
import shutil
from collections import Counter

import pytest

from harness.probing import call_counts, probe

pytestmark = pytest.mark.usefixtures("sampling")

QUERY = """
create table t(a, b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)
insert into t select i, printf('%x', i * 7919 % 1000) from n;
create index by_b on t(b);
select b, count(*), sum(a) from t group by b order by 3 desc limit 5;
"""
SQLITE = ("sqlite3", ":memory:", QUERY)


def refused_share(recording):
    info = recording.info
    return info["refused_functions"] / (info["traced_functions"] + info["counted_functions"])


def callgrind_counts(text):
    names, counts = {}, Counter()
    for line in text.splitlines():
        if match := re.match(r"c?fn=(\(\d+\)) ?(.*)", line):
            callee = names.setdefault(match[1], match[2])
        elif line.startswith("calls="):
            counts[callee] += int(line[len("calls="):].split()[0])
    return counts


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_counts_agree_with_callgrind(work):
    work.run("valgrind", "--tool=callgrind", "--callgrind-out-file=out", "--separate-recs=1", *SQLITE).check()
    theirs = callgrind_counts((work.path / "out").read_text())
    theirs = {name: calls for name, calls in theirs.items() if name.startswith("sqlite3")}
    assert len(theirs) > 200
    for kind in ("--count", "--calls"):
        recording = probe(work, f"{kind} *@libsqlite3*", *SQLITE)
        ours = call_counts(recording)
        assert ours.keys() == theirs.keys()
        # To callgrind, a function's jump to its own start is a call.
        fewer = [name for name in ours if ours[name] != theirs[name]]
        assert len(fewer) <= 2 and all(ours[name] < theirs[name] for name in fewer), fewer
        assert refused_share(recording) <= 0.01


def test_every_function_of_the_compiler(work):
    compiler = work.build("g++", "-print-prog-name=cc1plus").strip()
    work.write("a.ii", "template <int N> int f(int x) { return N * x; } int g(int x) { return f<3>(x) + f<4>(x); }")
    recording = probe(work, "--count * --no-cpu", compiler, "-quiet", "-O2", "a.ii", "-o", "-")
    assert recording.total("calls") > 100000
    assert refused_share(recording) <= 0.01


@pytest.mark.parametrize("command", [
    ("bash", "-c", "trap 'echo caught' USR1; kill -USR1 $$; f() { return 2; }; f; echo $? $(echo a | cat); exit 3"),
    ("python3", "-c", "import ctypes, subprocess, threading; t = threading.Thread(target=subprocess.run, args=['id']); "
                      "t.start(); t.join()"),
], ids=lambda command: command[0])
def test_every_function_of_the_c_library(work, command):
    assert call_counts(probe(work, "--calls *@libc", *command))["execve"] >= 1
