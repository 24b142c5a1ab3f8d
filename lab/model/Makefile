# SPDX-License-Identifier: GPL-2.0-or-later
#
# The model's core on its own, without QEMU. O=dir names the build folder.
#
#   make check             run the unit tests under ASan and UBSan; prints TAP
#   make fuzz [ARGS=...]   run libFuzzer, which takes ARGS; needs clang
#   make fuzz-coverage     report the lines that its corpus reaches; needs llvm
#   make lint              check the warnings, the layers and the layout
#   make daemon            build the program that runs the switches
#   make names             list the violations that the core can report
#
# The fuzzer works on the card, or with PART=switch on the switches.

O ?= build
PART ?= core
CLANG ?= clang

LIBRARIES := glib-2.0 zlib
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes \
	-Wstrict-prototypes -Wwrite-strings -Wvla -Wundef
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS := -std=gnu11 $(shell pkg-config --cflags $(LIBRARIES))
LIBS := $(shell pkg-config --libs $(LIBRARIES))
REPORTS := ih_(violation|breach|reject|drop_doorbell)\([^;]*

# From the top layer to the bottom.
CORE := $(shell grep -o 'core/.*\.c' meson.build)
SWITCH := $(patsubst %,switch/%.c,control fabric receive management sma link \
	trap forward cable)
DAEMON := daemon/main.c daemon/requests.c daemon/sockets.c
LAYERS := $(DAEMON) $(SWITCH) $(CORE)
DAEMON_SOURCES := $(DAEMON) $(SWITCH) core/base/config.c core/base/chip.c \
	$(filter core/agent/% core/wire/%,$(CORE))
SOURCES := $(SWITCH) $(CORE) $(wildcard tests/*.c)
TEST_SOURCES := $(filter-out tests/fuzz_%,$(SOURCES))
FUZZ_SOURCES := $(filter-out tests/test_%,$(TEST_SOURCES)) tests/fuzz_$(PART).c
CORPUS := $(O)/corpus-$(PART)

# GLib's own allocator would hide its lists from ASan.
export G_SLICE := always-malloc

check: $(O)/test-core $(O)/names
	@$< --tap >$(O)/results; status=$$?; cat $(O)/results; exit $$status
	@! sed -n 's/^# provoked //p' $(O)/results | grep -vxFf - $(O)/names | \
		sed 's/^/no test provokes /' | grep .

fuzz: $(O)/fuzz-$(PART)
	@mkdir -p $(CORPUS)
	@$< -max_len=2049 -len_control=0 -reload=0 -timeout=60 -print_funcs=0 \
		-artifact_prefix=$(O)/ $(ARGS) $(CORPUS)

fuzz-coverage:
	@mkdir -p $(CORPUS)
	@$(CLANG) $(FLAGS) -fsanitize=fuzzer -fprofile-instr-generate -fcoverage-mapping \
		$(FUZZ_SOURCES) $(LIBS) -o $(O)/covered
	@LLVM_PROFILE_FILE=$(O)/covered.raw $(O)/covered -runs=0 $(CORPUS)
	@llvm-profdata merge $(O)/covered.raw -o $(O)/covered.profile
	@llvm-cov report $(O)/covered -instr-profile=$(O)/covered.profile $(PART)

lint: $(LAYERS:%.c=$(O)/lint/%.o)
	@../../scripts/check-layers $^
	$(CC) $(FLAGS) $(WARNINGS) -fsyntax-only $(wildcard tests/*.c)
	@awk 'length > 80 || /\t| $$/ { bad = 1; \
		print FILENAME ":" FNR ": over 80 columns, a tab or a trailing space" } \
		END { exit bad }' $(wildcard */*.[ch] core/*/*.[ch])

daemon: $(O)/lab-switches

names: $(O)/names
	@cat $<

$(O)/names: $(CORE) Makefile
	@mkdir -p $(@D)
	@cat $(CORE) | tr -d '\n' | grep -oE '$(REPORTS)' | \
		grep -oE '"[a-z0-9]+(-[a-z0-9]+)+"' | tr -d '"' | sort -u >$@

$(O)/lab-switches: $(DAEMON_SOURCES) $(wildcard */*.h core/*/*.h) Makefile
	@mkdir -p $(@D)
	@$(CC) $(FLAGS) $(WARNINGS) -O2 -g $(DAEMON_SOURCES) $(LIBS) -o $@

$(O)/test-core: $(TEST_SOURCES:%.c=$(O)/%.o)
	@$(CC) $(SANITIZERS) $^ $(LIBS) -o $@

$(O)/fuzz-$(PART): $(FUZZ_SOURCES:%.c=$(O)/fuzz/%.o)
	@$(CLANG) $(SANITIZERS) -fsanitize=fuzzer $^ $(LIBS) -o $@

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	@$(CC) $(FLAGS) $(WARNINGS) $(SANITIZERS) -g -MMD -c $< -o $@

$(O)/lint/%.o: %.c Makefile
	@mkdir -p $(@D)
	@$(CC) $(FLAGS) $(WARNINGS) -MMD -c $< -o $@

# Only the model's edges guide the fuzzer. Its comparisons would be no help,
# since an input's bytes are choices rather than values.
$(O)/fuzz/core/%.o $(O)/fuzz/switch/%.o: SANITIZERS += \
	-fsanitize-coverage=inline-8bit-counters,pc-table
$(O)/fuzz/%.o: %.c Makefile
	@mkdir -p $(@D)
	@$(CLANG) $(FLAGS) $(SANITIZERS) -O1 -gline-tables-only -MMD -c $< -o $@

-include $(SOURCES:%.c=$(O)/%.d) $(SOURCES:%.c=$(O)/fuzz/%.d) $(LAYERS:%.c=$(O)/lint/%.d)

.PHONY: check daemon fuzz fuzz-coverage lint names
