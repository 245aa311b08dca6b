# The router's simulator, and the checks that keep it and the router honest.
SIM_OBJECTS = $(call objects,$(wildcard tests/router-sim/*.c tests/router-sim/*/*.c) \
	tests/unit/router_words.c)
DRIVER_WORLDS = gce ebs digitalocean hetzner linode azure
SIM_PACKAGES = gcc libc6-dev uthash-dev
-include $(wildcard $(BUILD)/tests/router-sim/*/*.d)

.PHONY: test-sim soak-sim test-teeth test-purity

$(BUILD)/router-sim: $(SIM_OBJECTS) $(ROUTING_OBJECTS)
	$(LINK) -o $@ $^

test-sim:
	@$(NEED) $(SIM_PACKAGES)
	@$(SUBMAKE) $(SANITIZED) build/asan/router-sim
	build/asan/router-sim --world fleet --seeds 10000
	build/asan/router-sim --world shared-store --seeds 5000
	build/asan/router-sim --world repair --seeds 2000
	build/asan/router-sim --world sound-repair --seeds 500
	set -e; for world in $(DRIVER_WORLDS); do build/asan/router-sim --world $$world --seeds 1000; done
	build/asan/router-sim --trace 1 >build/asan/router-sim.trace
	build/asan/router-sim --trace 1 | cmp - build/asan/router-sim.trace
	build/asan/router-sim --show cross-front >build/asan/router-sim.story
	tests/router-sim/story build/asan/router-sim.story

soak-sim:
	@$(NEED) $(SIM_PACKAGES)
	@$(SUBMAKE) $(BUILD)/router-sim
	$(BUILD)/router-sim --seeds 1000000

test-teeth:
	@$(NEED) $(SIM_PACKAGES)
	@$(SUBMAKE) BUILD=build/mutants CPPFLAGS=-DROUTER_MUTANTS build/mutants/router-sim
	@tests/router-sim/teeth build/mutants/router-sim build/mutants/logs

# Built bare, since hardening, sanitizers and coverage all add symbols of their own.
test-purity:
	@$(NEED) $(SIM_PACKAGES) binutils
	@mkdir -p $(BUILD)
	$(CC) -std=c11 -D_GNU_SOURCE -I. -O0 -fno-pie -fno-stack-protector -U_FORTIFY_SOURCE \
		-no-pie -nostdlib -r -o $(BUILD)/routing-bare.o $(ROUTING_SOURCES)
	tests/router-sim/purity $(BUILD)/routing-bare.o
