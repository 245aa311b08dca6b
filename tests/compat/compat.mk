# Holds today's build to each commit in tests/compat/releases.
RELEASES = $(shell grep '^[0-9a-f]' tests/compat/releases)

.PHONY: test-compat

build/releases/%/build/csimux: tests/compat/build-release
	tests/compat/build-release $* build/releases/$*

test-compat:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) git openssl
	@$(MAKE) --no-print-directory -s -j1 $(RELEASES:%=build/releases/%/build/csimux)
	@$(SUBMAKE) -s $(SANITIZED) all
	CSIMUX_BUILD=build/asan $(PYTEST) -n 4 tests/compat $(TESTS)
