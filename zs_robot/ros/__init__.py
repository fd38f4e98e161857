"""The nodes: wiring, with no control logic."""
