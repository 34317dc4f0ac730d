"""sonde note, label and archive."""

import json
import os
import shutil

import pytest

import known_file
from file_format import FILE_DATA, Reader, Writer, chunk
from harness import ROOT, Stacks, record
from known_file import MS, Example, make_example


@pytest.fixture
def example(work):
    return make_example(work)


def test_notes_are_kept_in_order_and_change_no_measurement(example):
    before = example.json("report")
    assert example.text("note") == "x.sonde has no notes.\n"
    example.sonde("note", "first", "try").check()
    example.work.sonde("note", "--", "--fast\nis faster").check()
    info = example.json("info")
    assert [note["text"] for note in info["notes"]] == ["first try", "--fast\nis faster"]
    assert example.json("note")["notes"] == info["notes"] and "first try" in example.text("info")
    assert (info["status"], info["duration"], example.json("report")) == ("complete", 1000 * MS, before)


def test_notes_added_at_once_all_arrive(example):
    for process in [example.work.start("sonde", "note", "x.sonde", str(number)) for number in range(8)]:
        process.finish().check()
    assert sorted(int(note["text"]) for note in example.json("note")["notes"]) == list(range(8))


def test_labels_select_times_and_threads(example):
    def total(*options):
        folded = Stacks.parse(example.text("export", "--format", "folded", *options))
        assert folded.total == example.json("report", "--view", "threads", *options)["total"]
        return folded.total / MS

    example.sonde("label", "middle", "--time", "mark1:mark2").check()
    example.sonde("label", "pool", "--thread", "work*").check()
    example.sonde("label", "late", "--process", "tool", "--time", "450ms:").check()
    assert example.json("info")["labels"] == [
        dict(name="middle", start=200 * MS, end=500 * MS, threads=None),
        dict(name="pool", start=0, end=None, threads=[11]), dict(name="late", start=450 * MS, end=None, threads=[20])]
    assert [total("--label", name) for name in ("middle", "pool", "late")] == [600, 200, 150]
    assert total("--label", "middle,pool", "--label", "late") == 800  # Where they overlap, time counts once.
    assert total("--label", "middle", "--time", ":300ms", "--thread", "10") == 100
    assert example.rows("pid", "--view", "resources", "--label", "late") == [(20,)]

    assert "replaced" in example.sonde("label", "middle", "--time", ":100ms").check().stderr
    example.sonde("label", "pool", "--remove").check()
    assert total("--label", "middle") == 100
    assert [label["name"] for label in example.json("label")["labels"]] == ["late", "middle"]


@pytest.mark.parametrize("status", ["complete", "incomplete"])
def test_an_addition_takes_the_place_of_a_torn_tail(work, status):
    writer = known_file.unfinished()
    whole = writer.end(1000 * MS).data if status == "complete" else writer.data
    for command, key in ((("note", "kept"), "notes"), (("label", "kept", "--time", "0:1"), "labels")):
        path = work.write("x.sonde", whole + chunk(FILE_DATA, bytes(5000))[:-1])
        Example(work).sonde(*command).check()
        info = Example(work).json("info")
        assert (info["status"], len(info[key]), info["metrics"][0]["total"]) == (status, 1, 1000 * MS)
        assert len(Reader(path.read_bytes()).chunks) == len(Reader(whole).chunks) + 1


def test_nothing_is_added_behind_damage_or_to_a_read_only_file(example):
    whole = example.path.read_bytes()
    for contents, mode, message in ((whole[:-45] + b"?" + whole[-44:], 0o644, "damaged"), (whole, 0o444, "denied")):
        example.work.write("x.sonde", contents, mode)
        for command in (("note", "lost"), ("label", "lost", "--time", "0:1"), ("archive",)):
            result = example.sonde(*command)
            assert result.status == 1 and message in result.stderr and example.path.read_bytes() == contents


def build_stripped(work, *flags):
    for name in ("call_chain.c", "spin.h"):
        shutil.copy(ROOT / "tests/programs" / name, work.path)
    work.compile(work.path / "call_chain.c", *flags, output="app")
    work.build("objcopy", "--only-keep-debug", "app", "app.debug")
    work.build("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")


def drop_names(path):
    """Leaves what a recorder does that dies before it has named anything."""
    data = path.read_bytes()
    starts = list(Reader(data).chunks.items())
    ends = [start for start, _ in starts[1:]] + [len(data)]
    kept = [data[start:end] for (start, (kind, _)), end in zip(starts, ends) if kind not in (1, 5, 6, 13)]
    path.write_bytes(Writer().data + b"".join(kept))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_an_archive_names_frames_and_gives_back_files_that_are_gone(work, sampling, build_id):
    build_stripped(work, f"-Wl,--build-id={build_id}")
    _, recording = record(work, "./app")
    example = Example(work)
    drop_names(example.path)
    example.path.write_bytes(example.path.read_bytes() + b"torn")
    example.sonde("archive").check()
    archived = example.path.read_bytes()
    assert "nothing to add" in example.sonde("archive").check().stderr and example.path.read_bytes() == archived

    originals = {name: (work.path / name).read_bytes() for name in ("app", "app.debug", "call_chain.c", "spin.h")}
    for name in originals:
        os.remove(work.path / name)
    (work.path / "scratch").mkdir()
    folded = example.text("export", "--format", "folded", TMPDIR=str(work.path / "scratch"))
    assert Stacks.parse(folded).share("main", "outer", "inner", "spin") > 0.5 and not os.listdir(work.path / "scratch")
    assert "not archived" not in example.sonde("archive").check().stderr and example.path.read_bytes() == archived

    listed = example.json("archive", "--list")["files"]
    assert len(listed) == recording.info["archived_files"]
    for _ in range(2):
        example.sonde("archive", "--extract", "out").check()
    extracted = [path.read_bytes() for path in (work.path / "out").rglob("*") if path.is_file()]
    assert len(extracted) == len(listed) and all(contents in extracted for contents in originals.values())
    assert (work.path / f"out{work.path}/app").read_bytes() == originals["app"]
    reader = Reader(archived)
    assert sorted(map(reader.contents, reader.rows["files"])) == sorted(extracted)


def test_a_rebuilt_binary_is_neither_archived_nor_used_for_names(work, sampling):
    build_stripped(work, "-Wl,--build-id")
    record(work, "./app")
    example = Example(work)
    drop_names(example.path)
    build_stripped(work, "-Wl,--build-id", "-O0")
    assert "app is not archived: it has changed" in example.sonde("archive", "--no-sources").check().stderr
    listed = example.json("archive", "--list")["files"]
    assert listed and not [file for file in listed if file["kind"] == "source" or str(work.path) in file["path"]]
    result = example.sonde("export", "--format", "folded").check()
    assert "build ID differs" in result.stderr and "app+0x" in result.stdout and "outer" not in result.stdout


def test_extraction_stays_in_its_folder_and_overwrites_nothing(work):
    writer = known_file.unfinished().end(1000 * MS)
    for path in ("../up", "/a/../../../up2", "/mine", "/link/through"):
        writer.archive(path, b"archived")
    example = make_example(work, writer)
    for folder in ("out", "elsewhere"):
        (work.path / folder).mkdir()
    work.write("out/mine", "my own")
    (work.path / "out/link").symlink_to("../elsewhere")
    result = example.sonde("archive", "--extract", "out")
    assert result.status == 1 and "1 of 4 files" in result.stderr
    assert sorted(os.listdir(work.path)) == ["elsewhere", "out", "x.sonde"] and not os.listdir(work.path / "elsewhere")
    assert [name[:5] for name in sorted(os.listdir(work.path / "out"))] == ["link", "mine", "mine.", "up", "up2"]
    assert (work.path / "out/mine").read_text() == "my own"


def test_a_damaged_archived_file_harms_only_itself(work):
    writer = known_file.unfinished().end(1000 * MS)
    writer.archive("/good", b"good")
    writer.archive("/bad", b"contents")
    writer.data = writer.data.replace(b"contents", b"cOntents")
    example = make_example(work, writer)
    assert json.loads(example.text("report", "--format", "json"))["status"] == "complete"
    result = example.sonde("archive", "--extract", "out")
    assert result.status == 1 and "damaged" in result.stderr and os.listdir(work.path / "out") == ["good"]
