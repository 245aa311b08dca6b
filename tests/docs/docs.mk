.PHONY: test-docs

test-docs:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES)
	@$(SUBMAKE) -s all
	CSIMUX_BUILD=$(BUILD) $(PYTEST) -q tests/docs $(TESTS)
