.PHONY: lint-layers test-lint

lint-layers:
	@$(NEED) python3
	$(TEST_PYTHON) tests/lint/layers.py

test-lint:
	@$(NEED) $(PYTEST_PACKAGES)
	$(PYTEST) -q tests/lint $(TESTS)
