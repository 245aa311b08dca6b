# A real Nomad server and a real kube-apiserver, in namespaces of their own. This needs root, and is
# apart from `make test`. `make test-orchestrators TESTS='-k nomad'` runs a part.
.PHONY: test-orchestrators

test-orchestrators:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) python3-yaml iproute2 openssl util-linux
	@$(SUBMAKE) -s $(SANITIZED) all build/asan/store-shell build/asan/csi-sim
	nomad=$$(tests/harness/conda-program nomad 1.11) && \
		etcd=$$(tests/harness/conda-program etcd) && \
		apiserver=$$(tests/harness/conda-program kube-apiserver 1.34 kubernetes-server) && \
		PATH="$${nomad%/*}:$${etcd%/*}:$${apiserver%/*}:$$PATH" CSIMUX_BUILD=build/asan \
		tests/harness/isolate $(PYTEST) -q --tb=short -n 3 --dist loadgroup \
		tests/orchestrators $(TESTS)
