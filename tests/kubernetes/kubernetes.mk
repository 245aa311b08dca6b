# Kubernetes clusters, each in namespaces of its own. These need root, and are apart from `make test`.
# `make test-kubernetes TESTS='-k drain'` runs a part. Logs are kept in build/kubernetes-logs.
KUBERNETES_CLUSTERS ?= 3
KUBERNETES_PYTEST = $(PYTEST) -q --tb=short --rootdir=.

$(BUILD)/pause: tests/kubernetes/sidecars/pause.c $(BUILD)/commands
	$(CC) $(PROJECT_CPPFLAGS) $(WARNINGS) -O2 -static -s -o $@ $<

# $(call kubernetes-tests,PYTEST_ARGUMENTS): one pytest for each test, KUBERNETES_CLUSTERS at a time.
define kubernetes-tests
@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) python3-yaml iproute2 nftables openssl util-linux \
	buildah containerd containernetworking-plugins runc
@$(SUBMAKE) -s $(BUILD)/csimux $(BUILD)/csi-sim $(BUILD)/pause
@$(MAKE) --no-print-directory -s image
@PYTHONPATH=tests:tests/kubernetes CSIMUX_BUILD="$(BUILD)" $(TEST_PYTHON) -m rig.images
@rm -rf $(BUILD)/kubernetes-logs
@etcd=$$(tests/harness/conda-program etcd) && \
	servers=$$(tests/harness/conda-program kube-apiserver 1.34 kubernetes-server) && \
	kubectl=$$(tests/harness/conda-program kubectl 1.34 kubernetes-client) && \
	export PATH="$${kubectl%/*}:$${servers%/*}:$${etcd%/*}:$$PATH" CSIMUX_BUILD="$(BUILD)" && \
	tests=$$($(KUBERNETES_PYTEST) --collect-only $(1) | grep ::) && \
	echo "$$tests" | xargs -n1 -P$(KUBERNETES_CLUSTERS) tests/harness/isolate $(KUBERNETES_PYTEST) -rfP; \
	status=$$?; PYTHONPATH=tests $(TEST_PYTHON) tests/kubernetes/table.py && exit $$status
endef

.PHONY: test-kubernetes test-kubernetes-first

test-kubernetes: build/releases/6ffb127/build/csimux
	@tests/harness/conda-program helm 3 kubernetes-helm >/dev/null
	@tests/harness/conda-program helm 4 kubernetes-helm >/dev/null
	$(call kubernetes-tests,tests/kubernetes $(TESTS))

test-kubernetes-first:
	$(call kubernetes-tests,tests/kubernetes/test_first.py)
