"""Asks the symbolizer, built with sanitizers, about whole programs in every form, and compares with other tools."""

import json
import os
import random
import re
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from harness import BUILD, ROOT

SOURCES = ROOT / "tests/programs/symbols"
C_SOURCES = [SOURCES / "main.c", SOURCES / "work.c"]
LOOKUP = BUILD / "sanitize/tests/unit/object_lookup"
ENVIRONMENT = {name: value for name, value in os.environ.items() if "DEBUG" not in name}

Level = namedtuple("Level", "function file line")
Section = namedtuple("Section", "address offset size")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command, stdin="", **variables):
    done = subprocess.run(command, input=stdin, env={**ENVIRONMENT, **variables}, capture_output=True, text=True,
                          errors="replace", timeout=300)
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done


def build(flags="", compiler="gcc", sources=C_SOURCES):
    objects = [f"{source.stem}.o" for source in sources]
    run(compiler, "-O2", "-g", "-c", *sources, *flags.split())
    run(compiler, "-O2", "-g", "-o", "app", *objects, *flags.split())


def sections(file):
    rows = re.findall(r"\] (\.\S+) +\w+ +(\w{8,16}) (\w+) (\w+)", run("readelf", "-SW", file).stdout)
    return {name: Section(*(int(number, 16) for number in numbers)) for name, *numbers in rows}


def functions(file):
    rows = re.findall(r"^(\w+) (\w+) [tTW] (.+)", run("nm", "-S", file).stdout, re.MULTILINE)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16)) for start, size, name in rows}


def code_addresses(file, most=3000):
    addresses = [address for code in functions(file).values() for address in code]
    return random.Random(1).sample(addresses, min(most, len(addresses)))


def look_up(file, addresses, **variables):
    """A list of levels for each address, outermost first, and the warnings."""
    done = run(LOOKUP, file, stdin="".join(f"{address:x}\n" for address in addresses), **variables)
    answers = [[line.split("\t") for line in answer.split("\n")] for answer in done.stdout.split("\n\n")[:-1]]
    return [[Level(row[0], os.path.normpath(row[1]), int(row[2])) for row in rows] for rows in answers], done.stderr


def answers_of(file, addresses, **variables):
    answers, warnings = look_up(file, addresses, **variables)
    assert warnings == ""
    return answers


def answers_of_llvm(file, addresses):
    done = run("llvm-symbolizer", "--output-style=JSON", "--functions=short", "-e", file,
               stdin="".join(f"{address:#x}\n" for address in addresses))
    return [[Level(row["FunctionName"], os.path.normpath(row["FileName"]), row["Line"])
             for row in reversed(json.loads(line)["Symbol"])] for line in done.stdout.splitlines()]


def places(levels):
    return [(os.path.basename(level.file), level.line) for level in levels if level.line]


def chains(answers):
    return {tuple(level.function for level in levels) for levels in answers}


def assert_agrees_with_llvm(file, addresses=None):
    addresses = addresses or code_addresses(file)
    answers = answers_of(file, addresses)
    for address, ours, theirs in zip(addresses, answers, answers_of_llvm(file, addresses), strict=True):
        assert places(ours) == places(theirs), hex(address)
    return answers


@pytest.fixture
def plain(in_empty_folder):
    """Builds `app`, and gives addresses in it with their answers, which no way of packing it may change."""
    build()
    addresses = code_addresses("app")
    answers = answers_of("app", addresses)
    assert ("work", "stir", "mix") in chains(answers)
    return addresses, answers


@pytest.mark.parametrize("compiler, flags", [
    *(("gcc", flags) for flags in ("-g1", "-gdwarf-2", "-gdwarf-4", "-gdwarf64", "-no-pie", "-static", "-m32",
                                   "-flto", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold", "-gz=zlib")),
    *(("clang", flags) for flags in ("", "-gdwarf-4", "-m32", "-gline-tables-only", "-flto=thin -fuse-ld=lld")),
])
def test_c_in_each_layout(compiler, flags):
    build(flags, compiler)
    answers = assert_agrees_with_llvm("app", [*functions("app")["main"], *functions("app")["work"]])
    assert {("main", "mix"), ("work", "stir", "mix")} <= chains(answers)
    assert {levels[-1].file for levels in answers if levels[-1].function == "stir"} - {"."} <= {str(C_SOURCES[1])}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_discarded_functions_do_not_cover_real_ones(linker):
    build(f"-ffunction-sections -Wl,--gc-sections -fuse-ld={linker}")
    symbols = functions("app")
    assert "discarded" not in symbols
    for name in ("main", "work", "_start"):
        answers = answers_of("app", symbols.get(name) or [sections("app")[".text"].address])
        assert all(levels[0].function != "discarded" and places(levels[:1]) != [("work.c", 17)] for levels in answers)
    assert ("work", "stir", "mix") in chains(answers_of("app", symbols["work"]))


@pytest.mark.parametrize("compiler, flags", [("g++", ""), ("g++", "-flto"), ("clang++", "")])
def test_cxx_names_are_spelled_in_full(compiler, flags):
    build(flags, compiler, [SOURCES / "templates.cpp"])
    found = {chain[:2] for chain in chains(assert_agrees_with_llvm("app"))}
    assert ("shapes::survey<int>(int, char const*)",
            "shapes::(anonymous namespace)::table::sum(unsigned int) const") in found


@pytest.mark.parametrize("compiler, flags, packer", [
    ("gcc", "-gdwarf-4", "dwp"), ("gcc", "-gdwarf-5", "llvm-dwp"), ("gcc", "-gdwarf-4 -m32 -gz", None),
    ("clang", "-gdwarf-4", "llvm-dwp"), ("clang", "-gdwarf-5", "llvm-dwp"),
    ("clang", "-gdwarf-5 -ffunction-sections -fsplit-dwarf-inlining", "llvm-dwp"),
    ("g++", "-gdwarf-5", None),
])
def test_split_dwarf_says_what_whole_dwarf_does(compiler, flags, packer):
    sources = [SOURCES / "templates.cpp"] if compiler == "g++" else C_SOURCES
    build(flags, compiler, sources)
    addresses = code_addresses("app")
    wanted = answers_of("app", addresses)
    build(f"{flags} -gsplit-dwarf", compiler, sources)
    assert answers_of("app", addresses) == wanted

    parts = list(Path().glob("*.dwo"))
    os.mkdir("moved")
    for file in ("app", *parts):
        shutil.move(file, "moved")
    assert answers_of("moved/app", addresses) == wanted

    if packer:
        run(packer, "-o", "moved/app.dwp", *("moved" / part for part in parts))
        for part in parts:
            os.remove("moved" / part)
        assert answers_of("moved/app", addresses) == wanted


def test_dwo_file_with_type_units():
    build("-gsplit-dwarf -fdebug-types-section", "g++", [SOURCES / "templates.cpp"])
    assert max(map(len, answers_of("app", code_addresses("app")))) > 3


def test_dwo_file_of_another_build_is_refused():
    build("-gsplit-dwarf")
    run("gcc", "-O0", "-g", "-gsplit-dwarf", "-c", SOURCES / "work.c")
    answers, warnings = look_up("app", functions("app")["work"])
    assert chains(answers) == {("work",)} and all(places(levels) for levels in answers)
    assert "work.dwo is missing or of another build" in warnings


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
@pytest.mark.parametrize("padding", [0, 13 << 20], ids=["in memory", "in a file"])
def test_compressed_sections(plain, method, padding):
    if method not in run("objcopy", "--help").stdout:
        pytest.skip(f"this objcopy does not know {method}")
    run("objcopy", "--dump-section", ".debug_str=strings", "app")
    with open("strings", "ab") as strings:
        strings.write(random.Random(1).randbytes(padding // 100) + bytes(padding))
    run("objcopy", "--update-section", ".debug_str=strings", "app")
    run("objcopy", f"--compress-debug-sections={method}", "app")
    addresses, wanted = plain
    assert answers_of("app", addresses, TMPDIR=".") == wanted
    assert answers_of("app", addresses, TMPDIR="missing") == wanted


def split_off(debug_file, link=True):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "app", debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), "app")


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug", "store/app.debug", "store/.build-id/{}/{}.debug"])
def test_separate_debug_file(plain, place):
    build_id = re.search(r"Build ID: (..)(\w+)", run("readelf", "-n", "app").stdout)
    split_off(place.format(*build_id.groups()), link="build-id" not in place)
    addresses, wanted = plain
    assert answers_of("app", addresses, SONDE_DEBUG_PATH="nowhere:store") == wanted


@pytest.mark.parametrize("build_id, proof", [("sha1", "build ID"), ("none", "checksum")])
def test_debug_file_of_another_build_is_refused(build_id, proof):
    build(f"-O1 -Wl,--build-id={build_id}")
    split_off("other.debug")
    build(f"-Wl,--build-id={build_id}")
    work = functions("app")["work"]
    split_off("app.debug")
    assert chains(answers_of("app", work[:1])) == {("work",)}
    os.replace("other.debug", "app.debug")
    answers, warnings = look_up("app", work)
    assert chains(answers) == {(f"app+{work.start:#x}",)}
    assert f"its {proof} differs" in warnings


def test_object_that_was_moved_by_prelinking(plain):
    split_off("app.debug")
    run("objcopy", "--change-addresses", "-0x1000", "app.debug")
    assert sections("app.debug")[".text"].address != sections("app")[".text"].address
    run("strip", "-g", "app.debug")
    addresses, wanted = plain
    assert [levels[0].function for levels in answers_of("app", addresses)] == [levels[0].function for levels in wanted]


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_dwz(flags):
    build("", "g++", [SOURCES / "templates.cpp"])
    addresses = code_addresses("app")
    wanted = answers_of("app", addresses)
    shutil.copy("app", "twin")
    run("dwz", *flags, "-m", "shared.debug", "app", "twin")
    assert answers_of("app", addresses) == wanted

    os.remove("shared.debug")
    answers, warnings = look_up("app", addresses)
    assert "dwz" in warnings
    assert ("main",) in chains(answers)


def test_mini_debug_info(plain):
    run("objcopy", "--only-keep-debug", "app", "mini")
    run("strip", "-g", "mini")
    run("xz", "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", "app")
    addresses, wanted = plain
    assert answers_of("app", addresses) == [[Level(levels[0].function, ".", 0)] for levels in wanted]


@pytest.mark.parametrize("flags", ["", "-m32"])
@pytest.mark.parametrize("has_sections", [True, False])
def test_stripped_code_is_named_by_its_fde(flags, has_sections):
    build(f"{flags} -shared -fPIC")
    symbols = functions("app")
    run("llvm-objcopy", "--strip-all" if has_sections else "--strip-sections", "app")
    assert chains(answers_of("app", symbols["work"])) == {("work",)}
    assert chains(answers_of("app", symbols["give_up"])) == {(f"app+{symbols['give_up'].start:#x}",)}


@pytest.mark.parametrize("flags", ["", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld", "-fuse-ld=mold",
                                   "-m32", "-m32 -fno-pie -no-pie"])
def test_plt_stubs(flags):
    build(flags)
    calls = re.findall(r"call +(\w+) <(\w+)[@$]plt>", run("objdump", "-d", "app").stdout)
    assert "clock" in (name for _, name in calls)
    run("strip", "app")
    answers = answers_of("app", [int(address, 16) for address, _ in calls])
    assert [levels[0].function for levels in answers] == [f"{name}@plt" for _, name in calls]


@pytest.mark.parametrize("flags", ["", "-buildmode=pie"])
def test_stripped_go_says_what_its_dwarf_did(flags):
    run("go", "build", "-o", "app", *flags.split(), SOURCES / "mix.go", CGO_ENABLED="0")
    addresses = [*functions("app")["main.work"], *functions("app")["main.main"]]
    run("strip", "-o", "stripped", "app")
    answers = answers_of("stripped", addresses)
    assert ("main.work", "main.stir", "main.mix") in chains(answers)
    assert answers == answers_of_llvm("app", addresses)


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
@pytest.mark.parametrize("flags", ["", "-Csymbol-mangling-version=v0 -Csplit-debuginfo=packed"])
def test_rust(flags):
    run("rustc", "-O", "-g", "-o", "app", *flags.split(), SOURCES / "mix.rs")
    work = next(code for name, code in functions("app").items() if "3mix4work" in name)
    assert ("mix::work", "mix::stir") in {(chain[0], chain[-1]) for chain in chains(answers_of("app", work))}


def damage(data, places_to_hit, generator):
    data = bytearray(data)
    start, size = generator.choice(places_to_hit)
    for _ in range(generator.choice([1, 3, 30])):
        data[start + generator.randrange(size)] = generator.choice([0, 1, 0x7f, 0x80, 0xff, generator.randrange(256)])
    return data[:generator.randrange(len(data))] if generator.random() < 0.05 else data


@pytest.mark.parametrize("flags, victim", [("", "app"), ("-gdwarf-4 -m32", "app"), ("-gsplit-dwarf", "app.dwp")])
def test_damaged_files_never_crash(flags, victim, rounds=40):
    build(flags)
    if victim == "app.dwp":
        run("llvm-dwp", "-o", victim, "main.dwo", "work.dwo")
    stdin = "".join(f"{address:x}\n" for address in code_addresses("app", 200)).encode()
    whole = Path(victim).read_bytes()
    parts = [(part.offset, part.size) for name, part in sections(victim).items()
             if re.search("debug|sym|str|eh_frame|rel|dynamic", name) and part.size]
    for seed in range(rounds):
        Path(victim).write_bytes(damage(whole, [(0, 800), (len(whole) - 600, 600), *parts], random.Random(seed)))
        done = subprocess.run([LOOKUP, "app"], input=stdin, env=ENVIRONMENT, capture_output=True, timeout=120)
        assert done.returncode in (0, 2), f"seed {seed}: {done.stderr.decode(errors='replace')}"


def test_entries_that_overlap_are_walked_once():
    """Each namespace has the next as its first child and also as its sibling."""
    Path("app.s").write_text("""
        .globl _start
        _start: ret
        .type _start, @function; .size _start, 1
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0  # compile_unit: low_pc, high_pc
        .byte 2, 0x39, 1, 0x01, 0x13, 0, 0, 0           # namespace: sibling
        .section .debug_info
        unit: .long end - unit - 4; .short 4; .long 0; .byte 8
        .byte 1; .quad _start; .byte 1
        .rept 100; .byte 2; .long . + 4 - unit; .endr
        .fill 101
        end:
    """)
    run("gcc", "-nostdlib", "-static", "-o", "app", "app.s")
    assert chains(answers_of("app", functions("app")["_start"])) == {("_start",)}
