# The simulated controller, the load generator, and what is built on them.
TOOL_OBJECTS = $(call objects,$(wildcard bench/common/*.c)) $(BUILD)/proto/csi.pb-c.o
TOOL_LDLIBS = $(call link_flags,libevent_core libnghttp2 libprotobuf-c openssl)
CSI_SIM_OBJECTS = $(call objects,$(wildcard bench/csi-sim/*.c))
CSI_LOAD_OBJECTS = $(call objects,$(wildcard bench/load/*.c))

$(CSI_SIM_OBJECTS) $(CSI_LOAD_OBJECTS): $(BUILD)/proto/csi.pb-c.h

$(BUILD)/csi-sim: $(CSI_SIM_OBJECTS) $(TOOL_OBJECTS)
	$(LINK) -o $@ $^ $(TOOL_LDLIBS)

$(BUILD)/csi-load: $(CSI_LOAD_OBJECTS) $(TOOL_OBJECTS)
	$(LINK) -o $@ $^ $(TOOL_LDLIBS)

.PHONY: tools demo bench bench-smoke bench-memory bench-docs

PYTHON ?= python3
HARNESS = CSIMUX_BUILD=$(BUILD) $(PYTHON) -m bench.harness

tools: $(BUILD)/csi-sim $(BUILD)/csi-load

# The orchestrators' stores come from the tests' harness, and so need its Python and packages.
demo bench bench-smoke: PYTHON = $(TEST_PYTHON)

demo:
	@$(NEED) $(BUILD_PACKAGES) python3 python3-pytest
	@$(SUBMAKE) -s all tools
	@$(HARNESS).demo

# `make bench BENCH=--help` shows how to run a part of it.
bench bench-smoke:
	@$(NEED) $(BUILD_PACKAGES) $(PYTEST_PACKAGES) openssl iproute2 util-linux haproxy nginx-light \
		nghttp2-proxy
	@$(SUBMAKE) -s all tools
	@$(HARNESS).benchmark $(if $(filter bench-smoke,$@),--smoke) $(BENCH)

bench-memory:
	@$(NEED) $(BUILD_PACKAGES) python3 openssl
	@$(SUBMAKE) -s all tools
	@$(HARNESS).memory_growth

bench-docs:
	@$(HARNESS).publish
