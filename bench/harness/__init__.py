"""The demo and the benchmark, built on csi-sim and csi-load."""
