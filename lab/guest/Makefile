# SPDX-License-Identifier: GPL-2.0-or-later
# The guest's programs. lab/run builds them, from the top of a copy of the tree.

O ?= build
CFLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -g -Wall -Wextra -Werror

INIT := $(wildcard lab/guest/init/*.c)
TEST_LIBRARY := $(patsubst %.c,$(O)/%.o,$(wildcard tests/guest/lib/*.c))
TEST_HEADERS := $(wildcard lab/guest/*.h tests/guest/*.h tests/guest/lib/*.h)
# These read the time stamp counter.
X86_ONLY := lab/guest/tsc-khz.c tests/guest/bench_fault.c
LEFT_OUT := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),,$(X86_ONLY))
TOOLS := $(patsubst %.c,$(O)/%,$(filter-out $(LEFT_OUT),$(wildcard lab/guest/*.c)))
TESTS := $(patsubst %.c,$(O)/%,$(filter-out $(LEFT_OUT),$(wildcard tests/guest/*.c)))

.PHONY: install
install: $(O)/init $(TOOLS) $(TESTS)
	install -D -t $(DESTDIR) $(O)/init
	install -d $(DESTDIR)/bin
	for program in $(TOOLS) $(TESTS); do install $$program $(DESTDIR)/bin || exit; done

$(O)/init: $(INIT) $(wildcard lab/guest/init/*.h) lab/guest/Makefile
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -static -s -o $@ $(INIT)

$(TOOLS): $(O)/%: %.c $(wildcard lab/guest/*.h lab/guest/init/*.h) lab/guest/Makefile
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -o $@ $<

$(TEST_LIBRARY): $(O)/%.o: %.c $(TEST_HEADERS) lab/guest/Makefile
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

$(TESTS): $(O)/%: %.c $(TEST_LIBRARY) $(TEST_HEADERS) lab/guest/Makefile
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -pthread -o $@ $< $(TEST_LIBRARY) \
		-Wl,--as-needed -libverbs -lrdmacm -libumad
