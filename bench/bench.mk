# The simulated controller, the load generator, and what is built on them.
TOOL_OBJECTS = $(call objects,$(wildcard bench/common/*.c)) $(BUILD)/proto/csi.pb-c.o
CSI_SIM_OBJECTS = $(call objects,$(wildcard bench/sim/*.c))
CSI_LOAD_OBJECTS = $(call objects,$(wildcard bench/load/*.c))

$(CSI_SIM_OBJECTS) $(CSI_LOAD_OBJECTS): $(BUILD)/proto/csi.pb-c.h

# Most functions here are callbacks, whose parameters a library chose.
$(BUILD)/bench/%.o: WARNINGS += -Wno-unused-parameter

$(BUILD)/csi-sim: $(CSI_SIM_OBJECTS) $(TOOL_OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/csi-load: $(CSI_LOAD_OBJECTS) $(TOOL_OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)
