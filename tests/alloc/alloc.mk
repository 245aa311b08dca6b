.PHONY: test-alloc

$(BUILD)/failing_malloc.so: tests/alloc/failing_malloc.c $(BUILD)/commands
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CPPFLAGS) $(WARNINGS) -O2 -shared -fPIC -o $@ $<

# The plain build, since ASan brings its own malloc.
test-alloc:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) openssl
	@$(SUBMAKE) -s all build/failing_malloc.so
	$(PYTEST) -n 4 tests/alloc $(TESTS)
