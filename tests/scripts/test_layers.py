"""The layer checker, on small source trees with one fault each."""

import runpy
import subprocess

import pytest

from harness import ROOT

layers = runpy.run_path(str(ROOT / "scripts/layers.py"))


def make_tree(src, modules):
    """Makes a folder with a header and a source for each NAME: (arguments of sonde_module, source text)."""
    for name, (arguments, text) in modules.items():
        (src / name).mkdir(parents=True)
        (src / name / "CMakeLists.txt").write_text(f"# Not USES cli.\nsonde_module({name} {arguments})\n")
        (src / name / f"{name}.h").touch()
        (src / name / f"{name}.c").write_text(text)


def test_sound_tree_has_no_faults(tmp_path):
    make_tree(tmp_path, {
        "base": ("FREESTANDING", '#include "base.h"\n#include <sys/types.h>\n'),
        "util": ("USES base PACKAGES libzstd", '#include "base/base.h"\n#include "util/util.h"\n'),
        "cli": ("USES base\n    util LIBRARIES m", '#include "util/util.h"\n'),
    })
    assert list(layers["structure_faults"](tmp_path)) == []


@pytest.mark.parametrize("modules, words", [
    ({"util": ("", '\n#include "os/os.h"'), "os": ("", "")}, "util.c:2: includes from os"),
    ({"util": ("", '#include "../os/os.h"'), "os": ("", "")}, "includes from os"),
    ({"util": ("", "#  include <os/os.h>"), "os": ("", "")}, "includes from os"),
    ({"util": ("PACKAGES os", '#include "os/os.h"'), "os": ("", "")}, "includes from os"),
    ({"util": ("USES os", ""), "os": ("USES util", "")}, "a cycle"),
    ({"record": ("USES query", "")}, "the collection layer may not use query"),
    ({"views": ("USES record", "")}, "the analysis layer may not use record"),
    ({"cli": ("USES agent", "")}, "the front layer may not use agent"),
    ({"unwind": ("FREESTANDING USES util", "")}, "the freestanding layer may not use util"),
    ({"unwind": ("", "")}, "must be declared FREESTANDING"),
    ({"extras": ("", "")}, "belongs to no layer"),
])
def test_fault_is_found(tmp_path, modules, words):
    make_tree(tmp_path, modules)
    [fault] = layers["structure_faults"](tmp_path)
    assert words in fault


def test_freestanding_code_may_call_only_its_own_kind(tmp_path):
    modules = {
        "base": ("FREESTANDING", "int helper(void) { return 1; }"),
        "unwind": ("FREESTANDING", "#include <stdlib.h>\n#include <string.h>\nint helper(void);\n"
                                   "void *f(size_t n) { return memset(malloc(n), helper(), n); }"),
        "util": ("", "#include <stdlib.h>\nvoid g(void) { abort(); }"),
    }
    make_tree(tmp_path / "src", modules)
    for name in modules:
        subprocess.run(f"gcc -ffreestanding -fno-stack-protector -c {name}.c && ar rc libsonde_{name}.a {name}.o",
                       shell=True, check=True, cwd=tmp_path / "src" / name)
    [fault] = layers["freestanding_faults"](tmp_path / "src", tmp_path)
    assert fault.endswith("libsonde_unwind.a: freestanding code needs malloc")
