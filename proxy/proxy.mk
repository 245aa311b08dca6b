FIELDS = $(BUILD)/proto/fields.pb-c
# Everything but main(), for the tests to link.
CSIMUX_OBJECTS = $(PROXY_OBJECTS) $(ROUTING_OBJECTS) $(FIELDS).o

$(PROXY_OBJECTS): | $(FIELDS).h
$(BUILD)/proxy/wire/csi.o: $(FIELDS).h

$(BUILD)/csimux: $(BUILD)/proxy/cli/main.o $(CSIMUX_OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)

# Distributions add these to nghttp2 without changing its version, so look for the symbols.
nghttp2_has = $(shell echo 'void *f = nghttp2_option_set_$(1);' | $(CC) $(LIBRARY_CFLAGS) \
	$(CPPFLAGS) -include nghttp2/nghttp2.h -fsyntax-only -xc - 2>/dev/null && echo -D$(2))
$(BUILD)/proxy/net/session.o: PROJECT_CPPFLAGS += \
	$(call nghttp2_has,stream_reset_rate_limit,HAVE_NGHTTP2_RESET_RATE_LIMIT) \
	$(call nghttp2_has,glitch_rate_limit,HAVE_NGHTTP2_GLITCH_RATE_LIMIT) \
	$(call nghttp2_has,max_continuations,HAVE_NGHTTP2_MAX_CONTINUATIONS)
