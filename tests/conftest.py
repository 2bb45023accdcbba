# SPDX-License-Identifier: GPL-2.0
"""The fixtures that hand guests to tests, and the rules of a test run."""

import os
import re

import pytest

from lab.cable import DRIVERS
from lab.image import KERNEL
from lab.qemu import Model
from lab.shells import stay
from lab.topology import Lab
from lab.waiting import in_parallel

pytest_plugins = ["lab.resume", "linters"]

TRANSPORTS = os.environ.get("RBDMA_TRANSPORT", "rxe siw tcp").split()

collect_ignore = [] if KERNEL == "debug" else ["debug"]

passed = set()
failed = set()


def pytest_addoption(parser):
    parser.addoption("--stay", action="store_true",
                     help="keep a failed test's guests up, to look around")
    parser.addoption("--leak-scan", default="module",
                     choices=["function", "module"],
                     help="after what the debug kernel looks for leaks")


def transports_for(marked):
    rdma = [name for name in TRANSPORTS if name in DRIVERS]
    if marked("over"):
        return marked("over").args
    if marked("one_transport"):
        return ["rxe"] if rdma or marked("verbs") else TRANSPORTS[:1]
    return (rdma or ["rxe"]) if marked("verbs") else TRANSPORTS


def pytest_generate_tests(metafunc):
    if "transport" not in metafunc.fixturenames:
        return
    marked = metafunc.definition.get_closest_marker
    first, *others = transports_for(marked)
    marks = [] if marked("quick_on_all") else [pytest.mark.slow]
    metafunc.parametrize("transport", [
        first, *(pytest.param(other, marks=marks) for other in others)])


def pytest_itemcollected(item):
    if "lab" in item.fixturenames:
        item.add_marker("lab")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a test that cannot run fails: {report.longrepr}"
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True)
def pytest_assertrepr_compare(config, left):
    """A full diff of a megabyte takes hours. The first offset is enough."""
    verbose = config.option.verbose
    if isinstance(left, bytes):
        config.option.verbose = 0
    yield
    config.option.verbose = verbose


def pytest_runtest_logreport(report):
    if report.failed:
        failed.add(report.nodeid)
    elif report.when == "call":
        passed.add(report.nodeid)


def pytest_collectreport(report):
    if not report.passed:
        failed.add(report.nodeid)


def pytest_sessionfinish(session):
    if failed:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    for name, directory in vars(config).get("consoles", {}).items():
        terminalreporter.line(f"consoles of {name}: {directory}")


def pytest_unconfigure():
    print(f"{len(passed - failed)} passed, {len(failed)} failed")


@pytest.fixture(scope="session")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def one_cpu():
    """A lab of the test's own, for tests that turn tracing on. QEMU may crash
    a guest that patches code which another of its CPUs is running."""
    with Lab(Model(cpus=1)) as lab:
        yield lab


@pytest.fixture
def two_cpus():
    """A lab of the test's own, with two CPUs whatever RBDMA_CPUS says."""
    with Lab(Model(cpus=2)) as lab:
        yield lab


def give_up(request, lab):
    """Keep the evidence. Guests that a test failed on are not used again."""
    config, name = request.config, request.node.name or "session"
    directory = lab.save_consoles(re.sub(r"[^\w.-]+", "-", name).strip("-"))
    vars(config).setdefault("consoles", {})[name] = directory
    if config.getoption("stay"):
        capture = config.pluginmanager.getplugin("capturemanager")
        capture.suspend_global_capture(in_=True)
        with capture.global_and_fixture_disabled():
            stay(lab)
        capture.resume_global_capture()
    lab.discard()


@pytest.fixture
def watch(request):
    """Holds a lab that a test has made for itself to the usual rules."""
    labs = []
    yield labs.append
    for lab in labs:
        if request.node.nodeid in failed:
            give_up(request, lab)
        else:
            lab.discard()
            lab.check_consoles()


@pytest.fixture(scope=lambda config, **_: config.getoption("leak_scan"))
def leak_scan(request, lab):
    yield
    try:
        lab.check_leaks()
    except Exception:
        give_up(request, lab)
        raise


@pytest.fixture
def guests(request, lab, leak_scan, transport):
    """The server and the hosts that the test names, all booted at once."""
    def finish():
        if request.node.nodeid in failed:
            return give_up(request, lab)
        try:
            lab.clean()
            if spoils:
                lab.check_leaks()
        except Exception:
            give_up(request, lab)
            raise
        if spoils:
            lab.discard()

    spoils = request.node.get_closest_marker("spoils_guests")
    hosts = [host for host, name in zip(lab.hosts, ("host", "host2"))
             if name in request.fixturenames]
    guests = [lab.server, *hosts]
    request.addfinalizer(finish)
    lab.prepare(guests, transport)
    if not request.node.get_closest_marker("bare"):
        marker = request.node.get_closest_marker("connect")
        in_parallel(lambda guest: guest.start_daemon(), guests)
        for host in hosts:
            host.connect(lab.server, **(marker.kwargs if marker else {}))
    return guests


@pytest.fixture
def server(lab, guests):
    return lab.server


@pytest.fixture
def host(lab, guests):
    return lab.hosts[0]


@pytest.fixture
def host2(lab, guests):
    return lab.hosts[1]
