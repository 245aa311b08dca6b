# Real Nomad clusters, each in namespaces of its own. These need root, and are apart from `make test`.
NOMAD_CLUSTERS ?= 2
NOMAD_PYTEST = $(PYTEST) -q --tb=short --rootdir=.

# $(call nomad-tests,PYTEST_ARGUMENTS,PROGRAMS): one pytest for each test, NOMAD_CLUSTERS at a time.
define nomad-tests
$(NEED) $(BUILD_PACKAGES) python3-pytest iproute2 openssl
$(SUBMAKE) $(addprefix $(BUILD)/,$(2))
nomad=$$(tests/harness/conda-program nomad 1.11) && \
	tests=$$($(NOMAD_PYTEST) --collect-only $(1) | grep ::) && \
	echo "$$tests" | NOMAD="$$nomad" CSIMUX_BUILD="$(BUILD)" xargs -n1 -P$(NOMAD_CLUSTERS) \
		tests/harness/isolate $(NOMAD_PYTEST) -rP
endef

.PHONY: test-nomad test-nomad-first nomad-baselines

test-nomad:
	$(call nomad-tests,tests/nomad/scenarios.py,csimux csi-sim)

test-nomad-first:
	$(call nomad-tests,tests/nomad/scenarios.py::test_volume_follows_its_job,csimux csi-sim)

nomad-baselines:
	$(call nomad-tests,tests/nomad/baselines.py,csi-sim)
