"""Measures how long each fault interrupts a transfer. See docs/failures.md."""

from functools import partial

from bench.drills import report
from harness import bond_drills, drills, edge_drills

DRILLS: dict[str, report.Drill] = {
    "black-hole": drills.black_hole,
    "one-way": lambda net: drills.black_hole(net, ("z", "upper")),
    "kill": drills.killed_transit,
    "stop": drills.stopped_transit,
    "restart": partial(drills.restarts_of_the_only_transit, times=5),
    "rolling": drills.rolling_restart,
    "reloads": drills.reloads,
    "stalled": partial(drills.stalled_readers, seconds=3),
    "harsh": drills.false_alarms,
    "hand-over": edge_drills.hand_overs_under_load,
    "hand-overs": edge_drills.many_hand_overs,
    "edge-kill": partial(edge_drills.killed_edge, vrrp=False),
    "edge-kill-vrrp": partial(edge_drills.killed_edge, vrrp=True),
    "edge-stop": edge_drills.stopped_edge,
    "name-clash": edge_drills.name_clash,
    "bgp": edge_drills.subnet_goes_and_returns,
    "bond-cut-quick": partial(bond_drills.cut_under_a_bond, link="quick"),
    "bond-cut-slow": partial(bond_drills.cut_under_a_bond, link="slow"),
    "call-cut-quick": partial(bond_drills.cut_under_a_call, link="quick"),
    "call-cut-slow": partial(bond_drills.cut_under_a_call, link="slow"),
    "one-queue-best": partial(bond_drills.beside_an_outsider, paths="best"),
    "one-queue-bond": partial(bond_drills.beside_an_outsider, paths="bond"),
}

if __name__ == "__main__":
    report.main("scripts/bench-faults", __doc__, DRILLS)
