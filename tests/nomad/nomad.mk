# Real Nomad clusters, each in namespaces of its own. These need root, and are apart from `make test`.
# `make test-nomad TESTS='-k outage'` runs a part.
NOMAD_CLUSTERS ?= 4
NOMAD_PYTEST = $(PYTEST) -q --tb=short --rootdir=.

# $(call nomad-tests,PYTEST_ARGUMENTS): one pytest for each test, NOMAD_CLUSTERS at a time.
define nomad-tests
$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) iproute2 openssl util-linux
$(SUBMAKE) $(BUILD)/csimux $(BUILD)/csi-sim
nomad=$$(tests/harness/conda-program nomad 1.11) && \
	tests=$$($(NOMAD_PYTEST) --collect-only $(1) $(TESTS) | grep ::) && \
	echo "$$tests" | NOMAD="$$nomad" CSIMUX_BUILD="$(BUILD)" xargs -n1 -P$(NOMAD_CLUSTERS) \
		tests/harness/isolate $(NOMAD_PYTEST) -rP
endef

.PHONY: test-nomad test-nomad-first nomad-baselines

test-nomad: build/releases/6ffb127/build/csimux
	$(call nomad-tests,$(patsubst %,tests/nomad/%.py,upgrades scenarios repairs why faults) -m 'not alone')

test-nomad-first:
	$(call nomad-tests,tests/nomad/scenarios.py::test_volume_follows_its_job)

nomad-baselines:
	$(call nomad-tests,tests/nomad/faults.py)
	CSIMUX_BUILD="$(BUILD)" $(TEST_PYTHON) tests/nomad/table.py
