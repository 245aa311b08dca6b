# One libFuzzer program for each *_fuzz.c. `make fuzz FUZZ_TARGETS=client` runs just one.
FUZZ_TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 300
FUZZ_PACKAGES = $(BUILD_PACKAGES) python3 clang libclang-rt-dev llvm
FUZZED = BUILD=build/fuzz CC=clang CFLAGS='-O1 -g -Werror -U_FORTIFY_SOURCE \
	-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
FUZZ_HELPERS = $(call objects,$(filter-out %_fuzz.c,$(wildcard tests/fuzz/*.c)))

.PHONY: fuzz test-fuzz fuzz-programs

# Only the paths taken in csimux should guide the search.
$(FUZZ_HELPERS): override CFLAGS += -fno-sanitize=fuzzer-no-link

$(BUILD)/%_fuzz: $(BUILD)/tests/fuzz/%_fuzz.o $(FUZZ_HELPERS) $(CSIMUX_OBJECTS)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

fuzz-programs:
	@$(NEED) $(FUZZ_PACKAGES)
	@$(SUBMAKE) -s $(FUZZED) $(FUZZ_TARGETS:%=build/fuzz/%_fuzz)
	@$(TEST_PYTHON) tests/fuzz/seeds.py build/fuzz/seeds

fuzz: fuzz-programs
	@$(SUBMAKE) -k $(FUZZ_TARGETS:%=fuzz-long-%)

test-fuzz: fuzz-programs
	@$(SUBMAKE) -k $(FUZZ_TARGETS:%=fuzz-short-%)

# A long run adds to the corpus of the last one. A short run starts from the seeds alone.
fuzz-long-%:
	@tests/fuzz/run $* build/fuzz/corpus/$* -max_total_time=$(FUZZ_SECONDS)

fuzz-short-%:
	@rm -rf build/fuzz/short/$*
	@tests/fuzz/run $* build/fuzz/short/$* -seed=1 \
		-runs=$(if $(filter client replica,$*),2000,$(if $(filter inventory inject,$*),4000,30000))
