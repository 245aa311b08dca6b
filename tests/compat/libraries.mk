# The unit and black-box tests, against conda-forge's current nghttp2, OpenSSL and protobuf-c. It
# needs micromamba. Remove build/tools/libraries to fetch them anew.
NEW_LIBRARIES = $(CURDIR)/build/tools/libraries
WITH_NEW_LIBRARIES = PATH="$(NEW_LIBRARIES)/bin:$$PATH" PKG_CONFIG_PATH=$(NEW_LIBRARIES)/lib/pkgconfig

.PHONY: test-new-libraries

$(NEW_LIBRARIES)/lib/pkgconfig/libnghttp2.pc:
	@command -v micromamba >/dev/null || { echo "This target needs micromamba." >&2; false; }
	micromamba create -q -y -p $(NEW_LIBRARIES) --override-channels -c conda-forge \
		libnghttp2 openssl protobuf-c

test-new-libraries: $(NEW_LIBRARIES)/lib/pkgconfig/libnghttp2.pc
	@$(NEED) $(TEST_PACKAGES)
	@$(SUBMAKE) -s all build/stalling_disk.so
	@$(WITH_NEW_LIBRARIES) $(PKG_CONFIG) --print-provides libnghttp2 openssl libprotobuf-c
	@$(WITH_NEW_LIBRARIES) $(SUBMAKE) -s $(SANITIZED) BUILD=build/new-libraries \
		LDFLAGS=-Wl,-rpath,$(NEW_LIBRARIES)/lib all run-units
	CSIMUX_BUILD=build/new-libraries $(PYTEST) -n 4 tests/blackbox $(TESTS)
