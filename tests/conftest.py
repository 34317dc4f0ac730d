"""The fixtures of all tests, and the closing line that counts them."""

from collections import Counter

import pytest

import harness


@pytest.fixture(scope="session")
def sonde_folder():
    with harness.installed_sonde() as folder:
        yield folder


@pytest.fixture
def work(sonde_folder):
    """An empty harness.Workspace."""
    with harness.workspace(sonde_folder) as work:
        yield work


@pytest.fixture(scope="session")
def sampling(sonde_folder):
    """Skips a test where the kernel forbids sampling. Ask for it in every test that records."""
    with harness.workspace(sonde_folder) as work:
        probe = work.run(work.compile("can_sample.c"))
    if probe.status != 0:
        pytest.skip(f"this user may not sample ({probe.stderr.strip()}); see `sonde doctor`")


def _reports(reporter):
    """Each test's deciding report, and errors in collecting, setting up and tearing down."""
    for outcome, counts_as in dict(passed="passed", failed="failed", error="failed", skipped="skipped").items():
        for report in reporter.stats.get(outcome, []):
            yield counts_as, dict(getattr(report, "user_properties", ()))


def pytest_terminal_summary(terminalreporter):
    for _, properties in _reports(terminalreporter):
        for skip in properties.get("skips", ()):
            terminalreporter.write_line(f"SKIPPED {skip}", yellow=True)


def pytest_unconfigure(config):
    """A test that runs a cmocka program counts as that program's cases."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or config.option.collectonly or config.option.help:
        return
    counts = Counter()
    for outcome, properties in _reports(reporter):
        counts.update(properties.get("cases", {outcome: 1}))
    reporter.write_line(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
