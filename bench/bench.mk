# The simulated controller, the load generator, and what is built on them.
TOOL_OBJECTS = $(call objects,$(wildcard bench/common/*.c)) $(BUILD)/proto/csi.pb-c.o
CSI_SIM_OBJECTS = $(call objects,$(wildcard bench/csi-sim/*.c))
CSI_LOAD_OBJECTS = $(call objects,$(wildcard bench/load/*.c))

$(CSI_SIM_OBJECTS) $(CSI_LOAD_OBJECTS): $(BUILD)/proto/csi.pb-c.h

# Most functions here are callbacks, whose parameters a library chose.
$(BUILD)/bench/%.o: WARNINGS += -Wno-unused-parameter

$(BUILD)/csi-sim: $(CSI_SIM_OBJECTS) $(TOOL_OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/csi-load: $(CSI_LOAD_OBJECTS) $(TOOL_OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)

.PHONY: tools demo bench bench-smoke bench-docs

PYTHON ?= python3
HARNESS = CSIMUX_BUILD=$(BUILD) $(PYTHON) -m bench.harness

tools: $(BUILD)/csi-sim $(BUILD)/csi-load

demo:
	@$(NEED) $(BUILD_PACKAGES) python3
	@$(SUBMAKE) -s all tools
	@$(HARNESS).demo

# `make bench BENCH=--help` shows how to run a part of it.
bench bench-smoke:
	@$(NEED) $(BUILD_PACKAGES) python3 openssl haproxy nginx-light nghttp2-proxy
	@$(SUBMAKE) -s all tools
	@$(HARNESS).benchmark $(if $(filter bench-smoke,$@),--smoke) $(BENCH)

bench-docs:
	@$(HARNESS).publish
