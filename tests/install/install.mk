.PHONY: test-install

test-install:
	$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) python3-yaml binutils iproute2 openssl prometheus \
		systemd
	$(SUBMAKE) $(BUILD)/csimux $(BUILD)/csi-sim
	$(MAKE) --no-print-directory -j1 deb static
	GRPCURL=$$(tests/harness/conda-program grpcurl) && \
		NOMAD=$$(tests/harness/conda-program nomad 1.11) && \
		export GRPCURL NOMAD && CSIMUX_BUILD=$(BUILD) $(PYTEST) -q tests/install $(TESTS)
