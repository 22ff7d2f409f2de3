# ckptsim. Parts with rules of their own keep them in a *.mk file beside their code.

VERSION := 0.1.0
BUILD   ?= build
CFLAGS  ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef \
            -Wwrite-strings -Wvla -Wno-format-nonliteral -Wno-missing-field-initializers
# Fused multiply-add would make the trained bits depend on the compiler and the CPU.
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DCKPTSIM_VERSION='"$(VERSION)"' -ffp-contract=off -pthread \
             -I. -Iruntime/include -I$(BUILD)/gen $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(EXTRA_CFLAGS)
LIBS := -luring -lyaml -ljansson -lxxhash -lmd -lm

ifdef WERROR
EXTRA_CFLAGS += -Werror
endif
# A sanitizer brings its own allocator, so such a build leaves jemalloc out.
ifdef SANITIZE
EXTRA_CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
ALLOCATOR := libc
endif
ALLOCATOR ?= jemalloc
ifeq ($(ALLOCATOR),jemalloc)
EXTRA_CFLAGS += -DCKPTSIM_JEMALLOC
LIBS += -ljemalloc
endif

SOURCES      := $(sort $(wildcard runtime/*/*.c sim/*/*.c sim/*/*/*.c))
TEST_SOURCES := $(sort $(wildcard tests/unit/*.c tests/support/*.c))
OBJECTS      := $(SOURCES:%.c=$(BUILD)/%.o)
TEST_OBJECTS := $(TEST_SOURCES:%.c=$(BUILD)/%.o)
# A *.mk file may add to LIBS and OBJECTS, and to these: headers that the build makes, programs that
# the tests need, and the Debian packages that the build, make test and make check need.
GENERATED      :=
TEST_PROGRAMS  :=
BUILD_PACKAGES := gcc libc6-dev liburing-dev libyaml-dev libjansson-dev libxxhash-dev libmd-dev \
                  libjemalloc-dev
PACKAGES       := libcunit1-dev python3
CHECK_PACKAGES :=

# Runs make again on every core, unless the user chose a number of jobs.
JOBS     ?= $(shell nproc)
PARALLEL  = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: all demo clean FORCE
.DELETE_ON_ERROR:
all: $(BUILD)/ckptsim

include $(sort $(wildcard runtime/*.mk runtime/*/*.mk sim/*.mk sim/*/*.mk plots/*.mk tests/*/*.mk))
include tests/tests.mk

demo: build-packages
	@$(MAKE) $(PARALLEL) all
	@for name in crash stale-version missing-shard; do \
	    printf '\n$$ %s\n' "$(BUILD)/ckptsim run scenarios/faults/$$name.yaml"; \
	    sed -n 's/^description: /# /p' scenarios/faults/$$name.yaml; \
	    $(BUILD)/ckptsim run scenarios/faults/$$name.yaml || exit; \
	done

LIBRARY_OBJECTS = $(filter-out $(BUILD)/sim/cli/main.o,$(OBJECTS))

$(BUILD)/ckptsim: $(OBJECTS) | $(BUILD)/layers
	@echo "  LINK  $@"
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/unit-tests: $(TEST_OBJECTS) $(LIBRARY_OBJECTS)
	@echo "  LINK  $@"
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcunit

$(BUILD)/%.o: %.c $(BUILD)/flags | $(GENERATED)
	@echo "  CC    $<"
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# A folder may include only those before it.
LAYERS := runtime $(addprefix sim/,base disk formats plugin scenario history target faults check \
                                   search inspect report perf cli)

$(BUILD)/layers: sim/layers.awk Makefile $(sort $(shell find $(wildcard runtime sim) -name '*.[ch]'))
	@mkdir -p $(@D)
	@awk -v layers='$(LAYERS)' -f $< $(filter %.c %.h,$^) >$@
	@tsort $@ >/dev/null || { echo 'error: the folders above include each other' >&2; exit 1; }

$(GENERATED) $(BUILD)/flags: | name-packages

# Rewritten only when the flags change, which then rebuilds everything.
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(CC) $(subst ',,$(ALL_CFLAGS))' | cmp -s - $@ || echo '$(CC) $(subst ',,$(ALL_CFLAGS))' >$@

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(TEST_OBJECTS:.o=.d)
