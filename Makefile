# `make` builds build/csimux and installs nothing. It honours CC, CFLAGS, CPPFLAGS and LDFLAGS.
VERSION := 0.3.0
BUILD ?= build

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

# These come before the user's flags, which can therefore override them. FORTIFY_SOURCE needs
# optimisation, and must not be defined twice.
FORTIFY = $(if $(findstring FORTIFY,$(CFLAGS) $(CPPFLAGS)),,\
	$(if $(filter-out -O0,$(filter -O%,$(CFLAGS))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDEN_CFLAGS = -fPIE -fstack-protector-strong -fstack-clash-protection $(FORTIFY)
HARDEN_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed
# Callbacks take the arguments that their library gives, used or not.
WARNINGS = -Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla

# Each library's pkg-config module, and the Debian package that has it.
LIBRARY_SOURCES = libevent_core:libevent-dev libevent_extra:libevent-dev \
	libevent_openssl:libevent-dev libnghttp2:libnghttp2-dev \
	libprotobuf-c:libprotobuf-c-dev openssl:libssl-dev jansson:libjansson-dev \
	libcares:libc-ares-dev libutf8proc:libutf8proc-dev yaml-0.1:libyaml-dev
library_column = $(foreach pair,$(LIBRARY_SOURCES),$(word $(1),$(subst :, ,$(pair))))
link_flags = $(shell $(PKG_CONFIG) $(PKG_CONFIG_FLAGS) --libs $(1) 2>/dev/null)
LIBRARIES = $(call library_column,1)
LIBRARY_CFLAGS := $(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null)
# http-parser has no pkg-config module.
LDLIBS = $(call link_flags,$(LIBRARIES)) -lhttp_parser -pthread

# What c-ares has deprecated has no replacement in the version that Debian 12 has.
PROJECT_CPPFLAGS = -std=c11 -D_GNU_SOURCE -DCARES_NO_DEPRECATED -DCSIMUX_VERSION='"$(VERSION)"' \
	-I. -isystem $(BUILD) $(LIBRARY_CFLAGS)
COMPILE = $(CC) $(PROJECT_CPPFLAGS) $(WARNINGS) $(HARDEN_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP
LINK = $(CC) $(CFLAGS) $(HARDEN_LDFLAGS) $(LDFLAGS)

# Targets other than `all` and `install` fetch what they lack: $(NEED) PACKAGE...
NEED = .ci/need
BUILD_PACKAGES = gcc libc6-dev pkg-config protobuf-c-compiler uthash-dev libhttp-parser-dev \
	$(sort $(call library_column,2))
SUBMAKE = $(MAKE) --no-print-directory -j$(shell getconf _NPROCESSORS_ONLN)

# `$(SUBMAKE) $(SANITIZED) build/asan/NAME` builds NAME under ASan and UBSan.
SANITIZED = BUILD=build/asan \
	CFLAGS='-O1 -g -Werror -U_FORTIFY_SOURCE -fsanitize=address,undefined -fno-sanitize-recover=all'

quote = '$(subst ','\'',$(1))'

# These goals fetch nothing, so they say what is missing before a compiler can stumble over it.
ifneq ($(filter all install tools $(BUILD)/csimux,$(or $(MAKECMDGOALS),all)),)
MISSING := $(shell CC=$(call quote,$(CC)) CPPFLAGS=$(call quote,$(CPPFLAGS) $(CFLAGS)) \
	PKG_CONFIG=$(call quote,$(PKG_CONFIG)) .ci/missing $(LIBRARY_SOURCES))
$(if $(MISSING),$(error Install these Debian packages, or your system's equivalents: $(MISSING)))
endif

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
ROUTING_SOURCES = $(wildcard routing/*.c routing/*/*.c)
ROUTING_OBJECTS = $(call objects,$(ROUTING_SOURCES))
PROXY_OBJECTS = $(call objects,$(filter-out proxy/cli/main.c,$(wildcard proxy/*/*.c proxy/*/*/*.c)))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/csimux

# Every object depends on this record of the commands, which is rewritten only when they change.
COMMANDS := $(strip $(COMPILE); $(LINK) $(LDLIBS))
ifneq ($(COMMANDS),$(shell cat $(BUILD)/commands 2>/dev/null))
.PHONY: $(BUILD)/commands
endif
$(BUILD)/commands:
	@mkdir -p $(@D)
	@printf '%s\n' $(call quote,$(COMMANDS)) >$@

$(BUILD)/%.o: %.c $(BUILD)/commands
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/proto/%.pb-c.c $(BUILD)/proto/%.pb-c.h: proto/%.proto
	@mkdir -p $(@D)
	protoc-c -Iproto --c_out=$(BUILD)/proto $<

$(BUILD)/proto/%.pb-c.o: $(BUILD)/proto/%.pb-c.c $(BUILD)/commands
	$(COMPILE) -c -o $@ $<

clean:
	rm -rf build

# Each folder keeps its own targets.
include $(wildcard proxy/*.mk bench/*.mk tests/*.mk tests/*/*.mk)
-include $(wildcard $(addprefix $(BUILD)/,proxy/*/*.d proxy/*/*/*.d routing/*.d routing/*/*.d \
	bench/*.d bench/*/*.d tests/*.d tests/*/*.d))
