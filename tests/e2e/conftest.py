"""A test file draws its network at the top and builds it in `topology(net)`. Its tests ask for one of:

net       that network, running, and shared with the file's other tests: leave it as it was
own_net   a copy of their own, not yet started
bare_net  an empty network

Each such test ends with a check for leaks, and its failure shows the daemons' logs.
One that is marked `transports` runs on each of those that it names, or on all; the others run on TCP.
"""

import pytest

pytest.register_assert_rewrite("harness")

from harness.network import Network  # noqa: E402

NETWORK = pytest.StashKey()
PASSED = pytest.StashKey()
TRANSPORTS = ("tcp", "quic", "mixed")


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("transports")
    if marker and "transport" in metafunc.fixturenames:
        metafunc.parametrize("transport", marker.args or TRANSPORTS, indirect=True, scope="module")


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item):
    """Runs after the body of a test, unless that failed."""
    if NETWORK in item.stash:
        item.stash[NETWORK].check_for_leaks()
        item.stash[PASSED] = True


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and NETWORK in item.stash:
        report.sections.extend(item.stash[NETWORK].describe())


@pytest.fixture(scope="module")
def transport(request):
    return getattr(request, "param", "tcp")


@pytest.fixture(scope="module")
def shared_network(transport):
    network = Network(transport)
    yield network
    network.clear()


@pytest.fixture
def net(request, shared_network):
    request.node.stash[NETWORK] = shared_network

    @request.addfinalizer
    def spare_the_next_test():
        if PASSED not in request.node.stash:
            shared_network.clear()

    if not shared_network.nodes:
        request.module.topology(shared_network)
        shared_network.start()
    return shared_network


@pytest.fixture
def bare_net(request, transport):
    network = request.node.stash[NETWORK] = Network(transport)
    yield network
    network.clear()


@pytest.fixture
def own_net(request, bare_net):
    request.module.topology(bare_net)
    return bare_net


@pytest.fixture(params=[4, 6], ids=["ipv4", "ipv6"])
def version(request):
    return request.param
