"""shortpipe beside its peers, on the lab's links. See docs/bench.md."""
