# The Nomad and Kubernetes clients, and fronts that share a ledger, against fake servers.
.PHONY: test-store bench-audit

$(BUILD)/store-shell: $(BUILD)/tests/store/store_shell.o $(CSIMUX_OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)

test-store:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) openssl
	@$(SUBMAKE) -s $(SANITIZED) all build/asan/store-shell build/asan/csi-sim
	CSIMUX_BUILD=build/asan $(PYTEST) -q -n 8 tests/store $(TESTS)

# A real kube-apiserver, in namespaces of its own. This needs root.
VOLUMES ?= 10000

bench-audit: all tools
	@$(NEED) $(PYTEST_PACKAGES) iproute2 openssl util-linux
	@etcd=$$(tests/harness/conda-program etcd) && \
		apiserver=$$(tests/harness/conda-program kube-apiserver 1.34 kubernetes-server) && \
		PATH="$${etcd%/*}:$${apiserver%/*}:$$PATH" PYTHONPATH=tests \
		tests/harness/isolate $(TEST_PYTHON) tests/store/repair_benchmark.py $(VOLUMES)
