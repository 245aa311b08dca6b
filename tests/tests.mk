# `make test` and its parts. They share build folders, so they run one after another.
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_HELPERS = $(call objects,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))

# Debian's Python packages are installed for this interpreter, whatever comes first on PATH.
TEST_PYTHON ?= /usr/bin/python3
PYTEST = $(TEST_PYTHON) -m pytest -c tests/pytest.ini
PYTEST_PACKAGES = python3 python3-pytest python3-pytest-xdist python3-grpcio \
	python3-h2 python3-dnslib
TEST_PACKAGES = $(BUILD_PACKAGES) $(PYTEST_PACKAGES) libcmocka-dev binutils openssl iproute2 \
	nftables util-linux python3-yaml
LINT_PACKAGES = clang-format clang-tidy shellcheck pyflakes3 mypy libcmocka-dev

.PHONY: test test-unit test-blackbox test-viewers run-units soak lint format coverage

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(UNIT_HELPERS) $(CSIMUX_OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS) -lcmocka

$(BUILD)/stalling_disk.so: tests/blackbox/stalling_disk.c $(BUILD)/commands
	$(CC) $(PROJECT_CPPFLAGS) $(WARNINGS) -O2 -shared -fPIC -o $@ $<

test:
	@$(NEED) $(TEST_PACKAGES)
	@set -e; for part in lint docs purity unit sim teeth alloc store blackbox; do \
		$(MAKE) --no-print-directory test-$$part; done

run-units: $(UNIT_TESTS)
	@set -e; for program in $^; do $$program; done

test-unit:
	@$(NEED) $(BUILD_PACKAGES) libcmocka-dev
	@$(SUBMAKE) -s $(SANITIZED) run-units

# `make test-blackbox TESTS='-k fence'` runs a part.
test-blackbox:
	@$(NEED) $(TEST_PACKAGES)
	@$(SUBMAKE) -s all tools build/stalling_disk.so
	@$(SUBMAKE) -s $(SANITIZED) all tools
	CSIMUX_BUILD=build/asan $(PYTEST) -n 4 tests/blackbox tests/bench tests/inject $(TESTS)

# The page and the metrics, as the programs that they are for see them. Those are large to install.
test-viewers:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) openssl chromium prometheus
	@$(SUBMAKE) -s $(SANITIZED) all
	CSIMUX_BUILD=build/asan $(PYTEST) -m viewers tests/blackbox $(TESTS)

soak:
	@set -e; for part in sim chaos; do $(MAKE) --no-print-directory soak-$$part; done

COVERED = BUILD=build/coverage CFLAGS='-O0 -g --coverage'
coverage:
	@$(NEED) $(TEST_PACKAGES) gcovr
	@$(SUBMAKE) -s all build/stalling_disk.so
	@$(SUBMAKE) -s $(COVERED) all build/coverage/router-sim
	@find build/coverage -name '*.gcda' -delete
	@$(SUBMAKE) -s $(COVERED) run-units
	build/coverage/router-sim --seeds 1000
	CSIMUX_BUILD=build/coverage $(PYTEST) -n 4 tests/blackbox
	gcovr --root . --filter proxy/ --filter routing/ --print-summary --txt - \
		--html-details build/coverage/index.html build/coverage

sources = $(shell find .ci proxy routing certs tests bench docs -type f $(1) | sort)
SHELL_SCRIPTS = $(shell grep -rlIE '^\#!(/usr)?/bin/(env )?(ba)?sh' .ci certs tests bench docs)
TIDIED = $(patsubst %.c,$(BUILD)/tidy/%.ok,$(call sources,-name '*.c'))

# The analyser's own limit for a function is 225,000 nodes, which takes minutes longer.
TIDY_DEPTH ?= -Xclang -analyzer-config -Xclang max-nodes=30000

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(FIELDS).h $(BUILD)/proto/csi.pb-c.h
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(PROJECT_CPPFLAGS) $(TIDY_DEPTH) 2>$@.log || { cat $@.log; false; }
	@$(CC) $(PROJECT_CPPFLAGS) -MM -MP -MT $@ -MF $@.d $<
	@touch $@

-include $(wildcard $(BUILD)/tidy/*/*.d $(BUILD)/tidy/*/*/*.d $(BUILD)/tidy/*/*/*/*.d)

STRICT = BUILD=build/strict CFLAGS='-O2 -Werror'

lint: lint-quick
	@$(SUBMAKE) -k lint-tidy

lint-quick:
	@$(NEED) $(BUILD_PACKAGES) $(LINT_PACKAGES)
	@clang-format --dry-run -Werror $(call sources,-name '*.[ch]')
	shellcheck $(SHELL_SCRIPTS)
	pyflakes3 bench tests
	$(TEST_PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy -p bench.harness
	@$(SUBMAKE) -s $(STRICT) all tools
	@$(MAKE) --no-print-directory -s lint-layers

.PHONY: lint-quick lint-tidy
lint-tidy: $(TIDIED)

format:
	@clang-format -i $(call sources,-name '*.[ch]')
