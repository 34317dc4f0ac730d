"""The package installer, on a PATH that holds only stand-ins for the system's tools."""

import shutil
import subprocess

import pytest

from harness import ROOT

PACKAGES = """\
# needed by   package      command
build         libone-dev
build,test    two          two-tool
test          three
lint          four
"""


@pytest.fixture
def install(tmp_path):
    """Runs the installer for the groups build and test. Returns its outcome and the calls of sudo and apt-get."""
    shutil.copy(ROOT / "scripts/install-packages", tmp_path)
    (tmp_path / "packages.txt").write_text(PACKAGES)
    for real in ("bash", "dirname", "env", "grep"):
        (tmp_path / real).symlink_to(shutil.which(real))
    log = tmp_path / "log"
    log.touch()

    def run(*, installed="", uid=0, tools=None, answer="", **environment):
        stand_ins = {
            "id": f"echo {uid}",
            "dpkg-query": f'case " {installed} " in *" $3 "*) echo installed;; *) echo not-installed;; esac',
            "apt-get": f'echo "apt-get $*" >>{log}',
            "sudo": f'echo sudo >>{log}; exec "$@"',
            **(tools or {}),
        }
        for name, script in stand_ins.items():
            if script:
                (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
                (tmp_path / name).chmod(0o755)
        done = subprocess.run([tmp_path / "install-packages", "build", "test"], input=answer, capture_output=True,
                              text=True, env={"PATH": str(tmp_path), **environment}, timeout=60)
        return done, log.read_text().splitlines()

    return run


def test_root_updates_and_installs_only_what_the_groups_lack(install):
    done, [update, installation] = install(installed="three")
    assert done.returncode == 0
    assert update.endswith(" update")
    assert installation.endswith("--no-install-recommends libone-dev two")


def test_apt_is_left_alone_when_packages_or_their_commands_are_there(install):
    done, calls = install(installed="libone-dev three", tools={"two-tool": "true"})
    assert (done.returncode, done.stderr, calls) == (0, "", [])


@pytest.mark.parametrize("consent", [{"answer": "y\n"}, {"answer": "\n"}, {"CI": "true"}])
def test_user_installs_through_sudo(install, consent):
    done, calls = install(uid=1000, **consent)
    assert done.returncode == 0
    assert [call.split()[0] for call in calls] == ["sudo", "apt-get"] * 2


@pytest.mark.parametrize("obstacle", [{"answer": "n\n"}, {"answer": ""}, {"answer": "y\n", "tools": {"sudo": None}}])
def test_user_who_will_not_or_cannot_is_told_the_command(install, obstacle):
    done, calls = install(uid=1000, **obstacle)
    assert (done.returncode, calls) == (1, [])
    assert "apt-get install libone-dev two three" in done.stderr


def test_failed_installation_stops_the_caller(install):
    done, _ = install(tools={"apt-get": "exit 100"})
    assert done.returncode == 1
    assert "could not install: libone-dev two three" in done.stderr
