.PHONY: lint-layers test-lint

# Who calls whom is read from the objects.
lint-layers:
	@$(NEED) $(BUILD_PACKAGES) python3 binutils
	@$(SUBMAKE) -s $(STRICT) all
	$(TEST_PYTHON) tests/lint/layers.py . build/strict

test-lint:
	@$(NEED) $(PYTEST_PACKAGES) gcc binutils
	$(PYTEST) -q tests/lint $(TESTS)
