CHAOS_SECONDS ?= 600
CHAOS_SEED ?= 1

.PHONY: soak-chaos test-chaos

soak-chaos:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) openssl
	@$(SUBMAKE) -s tools
	@$(SUBMAKE) -s $(SANITIZED) all
	CHAOS_SECONDS=$(CHAOS_SECONDS) CHAOS_SEED=$(CHAOS_SEED) $(PYTEST) tests/chaos $(TESTS)

# Without the runs that show the check can fail.
test-chaos:
	@$(MAKE) --no-print-directory soak-chaos CHAOS_SECONDS=15 TESTS="-k 'not are_caught'"
