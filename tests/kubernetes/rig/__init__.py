"""A Kubernetes cluster on one machine: a real control plane, and a stand-in for each node."""
