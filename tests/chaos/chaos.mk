CHAOS_SECONDS ?= 600
CHAOS_SEED ?= 1

.PHONY: soak-chaos

soak-chaos:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) openssl
	@$(SUBMAKE) -s tools
	@$(SUBMAKE) -s $(SANITIZED) all
	CHAOS_SECONDS=$(CHAOS_SECONDS) CHAOS_SEED=$(CHAOS_SEED) PYTHONPATH=tests/blackbox \
		$(PYTEST) tests/chaos $(TESTS)
