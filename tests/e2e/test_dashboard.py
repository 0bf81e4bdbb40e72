"""The dashboard in Chromium, which runs inside a's namespace and so can reach nothing else.

client -- a == b == c -- server
"""

import json
import re
from itertools import combinations

from harness.traffic import MB, Transfer, assert_talks, connect
from harness.waiting import eventually
from harness.web import LOOPBACK, Browser, get

PAGE = f"http://{LOOPBACK}/"


def topology(net):
    net.add_line()
    net.file["nodes"]["a"]["http"] = LOOPBACK
    net.file["segments"][1] |= {"name": "pacific", "sent_by": {"b": {"congestion": "reno"}}}


def test_the_page_follows_the_network(own_net):
    a, b, c = own_net.nodes
    own_net.start()
    a.throttle(b, "20mbit")
    client, server = connect(own_net["client"], own_net["server"], port=5201)
    transfer = Transfer(client, server, 1000 * MB)

    with Browser(a) as browser:
        def carrying(selector):
            """A condition that keeps the transfer going while it waits."""
            def condition():
                transfer.read(MB // 10)
                return [text for text in browser.each(selector) if "Mbit/s" in text]
            return condition

        browser.open(PAGE)
        browser.wait_for("#state", "ready")
        assert browser.each("#map .node .lead") == ["a", "b", "c"]
        eventually(lambda: len(carrying("#map .label")()) == 2, "both segments to show the transfer")
        browser.wait_for("#sharing h2", "Sharing a → b")
        # Only b knows this direction, and has flooded it.
        [distant] = [text for text in browser.each("#map .label") if text.startswith("pacific →")]
        assert re.search(r"bit/s[\d.]+ ms · [\d.]+% lossreno · .* buffer · \d+ lanes?$", distant)
        [flow] = eventually(carrying("#flows tbody tr"), "the flow to be listed")
        assert "10.3.0.2:5201a → b → c" in flow

        browser.click("#map .label:last-child text")
        browser.wait_for("#detail h2", "b ⇄ c")
        eventually(lambda: browser.each("#detail .line", "element.getTotalLength() > 0") == [True] * 6,
                   "three graphs to have a line for each direction")

        own_net["client"].close_sockets()
        own_net["server"].close_sockets()
        c.stop()
        browser.wait_for("#map .node.down", "c (unreachable)")
        browser.wait_for("#segments tr", "b → c (pacific)down")
        browser.wait_for("#segments tr", "c → b (pacific)unknown")
        assert browser.complaints() == []
        assert all(url.startswith(PAGE) for url in browser.requested_urls())

        # The file allows no such name, but the page must not count on that.
        markup = "<img src=x>"
        browser.evaluate("""{
            const fetchPlainly = fetch;
            window.fetch = async (...request) => {
                const answer = await (await fetchPlainly(...request)).text();
                return new Response(answer.replaceAll(/"(b|pacific)"/g, '"<img src=x>"'));
            };
        }""")
        for selector in "#map text", "#detail h2", "#segments td":
            browser.wait_for(selector, markup)
        assert browser.each("main img") == []

        a.stop()
        browser.wait_for("#state", "no answer")


def test_a_map_of_thirty_nodes_has_no_overlaps(bare_net):
    a = bare_net.add_node("a", http=LOOPBACK)
    hubs = ["a", *(f"hub-{n}" for n in range(5))]
    links = [(hub, hubs[n - 1]) for n, hub in enumerate(hubs)] + [("a", "hub-2")]
    links += [(hubs[n % 6], f"branch-{n}") for n in range(24)]
    for name in sorted({name for link in links for name in link} - {"a"}):
        bare_net.file["nodes"][name] = {"public_key": a.new_key(f"{name}.key"), "address": "127.0.0.1:9"}
    bare_net.file["segments"] = [{"between": list(link)} for link in links]
    a.configure(bare_net.file)
    a.start()

    with Browser(a) as browser:
        browser.open(PAGE)
        browser.wait_for("#state", "no segment is up")
        assert len(browser.each("#segments tbody tr")) == 2 * len(links)
        [frame] = browser.each("#map", "element.getBoundingClientRect().toJSON()")
        nodes = browser.each("#map .node", "element.getBoundingClientRect().toJSON()")
        assert browser.complaints() == []
    assert len(nodes) == 30
    for node in nodes:
        assert frame["left"] <= node["left"] and node["right"] <= frame["right"]
        assert frame["top"] <= node["top"] and node["bottom"] <= frame["bottom"]
    for one, other in combinations(nodes, 2):
        assert (max(one["left"], other["left"]) >= min(one["right"], other["right"])
                or max(one["top"], other["top"]) >= min(one["bottom"], other["bottom"]))


def test_the_busiest_flow_is_the_one_that_moves_now(own_net):
    own_net.start()
    old, live = (connect(own_net["client"], own_net["server"], port=port) for port in (1, 2))
    Transfer(*old, 5 * MB).assert_arrives_whole()
    # More than the node looks at in one turn of its loop.
    own_net["server"].listen("10.3.0.2", 3)
    for _ in range(700):
        own_net["client"].dial(("10.3.0.2", 3))

    def ranking():
        assert_talks(*live)
        flows = json.loads(get(own_net["a"], "/api/flows").text)["flows"] or []
        return [flow["destination"].removeprefix("10.3.0.2:") for flow in flows]
    eventually(lambda: ranking() == ["2", "1", *["3"] * 10], "the live flow to come first")
