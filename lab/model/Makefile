# SPDX-License-Identifier: GPL-2.0-or-later
#
# The model's core on its own, without QEMU.
#
#   make check [O=dir]   run the unit tests under ASan and UBSan; prints TAP
#   make lint [O=dir]    compile with strict warnings and check the layout

O ?= build

LIBRARIES := glib-2.0 zlib
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes \
	-Wstrict-prototypes -Wwrite-strings -Wvla -Wundef
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS := -std=gnu11 $(WARNINGS) $(shell pkg-config --cflags $(LIBRARIES))

SOURCES := $(wildcard core/*.c tests/*.c)
OBJECTS := $(SOURCES:%.c=$(O)/%.o)

check: $(O)/test-core
	@G_SLICE=always-malloc $< --tap

lint:
	$(CC) $(FLAGS) -fsyntax-only $(SOURCES)
	@awk 'length > 80 || /\t| $$/ { bad = 1; \
		print FILENAME ":" FNR ": over 80 columns, a tab or a trailing space" } \
		END { exit bad }' $(wildcard */*.[ch])

$(O)/test-core: $(OBJECTS)
	@$(CC) $(SANITIZERS) $^ $(shell pkg-config --libs $(LIBRARIES)) -o $@

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	@$(CC) $(FLAGS) $(SANITIZERS) -g -MMD -c $< -o $@

-include $(OBJECTS:.o=.d)

.PHONY: check lint
