"""Real daemons in network namespaces. `host` is one machine, `node` runs shortpipe, `network` joins them."""
