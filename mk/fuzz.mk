# `make fuzz FUZZ_INPUTS=1000000 FUZZ_SEED=7` fuzzes each parser under the sanitizers.
FUZZ_INPUTS ?= 10000
FUZZ_SEED ?= 1
FUZZER := $(BUILD)/tests/fuzz/fuzz

$(FUZZER): $(call objects,$(wildcard tests/fuzz/*.c)) \
	$(call layers,support coordinator agent runner backends ops schema)
	@mkdir -p $(@D)
	$(LINK)

$(FUZZER)-export.db: tests/fuzz/make-export $(PROGRAMS)
	@mkdir -p $(@D)
	@$< $(BUILD)/bin/gpufarm $@ >$@.log 2>&1 || { cat $@.log; exit 1; }

.PHONY: fuzz fuzz-targets
fuzz: deps
	@$(MAKE) $(AGAIN) $(SANITIZE) fuzz-targets

fuzz-targets: $(FUZZER) $(FUZZER)-export.db
	@$(MAKE) $(AGAIN) $$($(FUZZER) | sed 's/^/fuzz-target-/')

# The inputs are small, so a large allocation is a fault.
fuzz-target-%:
	@ASAN_OPTIONS=max_allocation_size_mb=64 \
		$(FUZZER) $* $(FUZZ_INPUTS) $(FUZZ_SEED) $(FUZZER)-$*.input || \
		{ echo 'to repeat it: $(FUZZER) $* $(FUZZER)-$*.input' >&2; exit 1; }
