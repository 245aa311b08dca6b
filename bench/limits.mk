# The memory rule. `make bench-memory` checks it at small limits, which is quick.
.PHONY: bench-limits bench-small-limits

bench-memory: bench-small-limits
bench-small-limits: LIMITS = --max-buffered 4 --max-calls 512 --max-connections 16

# At the defaults, unless LIMITS has flags such as those above.
bench-limits bench-small-limits:
	@$(NEED) $(BUILD_PACKAGES) python3 openssl
	@$(SUBMAKE) -s all tools
	@$(HARNESS).memory_limits $(LIMITS)
