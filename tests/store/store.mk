# The Nomad and Kubernetes clients, and fronts that share a ledger, against fake servers.
.PHONY: test-store bench-audit bench-inventory

$(BUILD)/store-shell: $(BUILD)/tests/store/store_shell.o $(CSIMUX_OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)

test-store:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) openssl
	@$(SUBMAKE) -s $(SANITIZED) all build/asan/store-shell build/asan/csi-sim
	CSIMUX_BUILD=build/asan $(PYTEST) -q -n 4 tests/store $(TESTS)

bench-audit: all tools
	@$(NEED) $(PYTEST_PACKAGES)
	@PYTHONPATH=tests $(TEST_PYTHON) tests/store/audit_benchmark.py

bench-inventory: $(BUILD)/store-shell
	@$(NEED) $(PYTEST_PACKAGES)
	@PYTHONPATH=tests $(TEST_PYTHON) tests/store/inventory_benchmark.py
