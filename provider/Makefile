# SPDX-License-Identifier: GPL-2.0-or-later
# Builds the provider outside rdma-core's tree, against the libibverbs that is installed.
#
# RDMA_CORE names rdma-core's source, for the private headers that libibverbs does not install.
# Linking fails unless their interface has the same version. The public structures also grow
# between releases, so VERBS_H must be that of the libibverbs that will load the provider.

O ?= build
CFLAGS ?= -O2 -g
VERBS_H ?= /usr/include/infiniband/verbs.h
HERE := $(dir $(lastword $(MAKEFILE_LIST)))

ifeq ($(wildcard $(RDMA_CORE)/libibverbs/driver.h),)
$(error RDMA_CORE='$(RDMA_CORE)' is not the source of rdma-core)
endif

# The version of libibverbs' private interface.
ABI := $(shell sed -n 's/^set(IBVERBS_PABI_VERSION "\(.*\)")/\1/p' $(RDMA_CORE)/CMakeLists.txt)
LIBRARY := $(O)/libmthca-rdmav$(ABI).so
INCLUDE := $(O)/include
HEADERS := $(wildcard $(HERE)mthca/*.h $(HERE)../formats/*.h $(HERE)../uapi/*.h)
OBJECTS := $(patsubst $(HERE)mthca/%.c,$(O)/%.o,$(wildcard $(HERE)mthca/*.c))
FLAGS := -std=gnu11 -D_GNU_SOURCE -fPIC -isystem $(INCLUDE) \
	-Wall -Wextra -Wmissing-prototypes -Wshadow -Wno-unused-parameter

$(LIBRARY): $(OBJECTS) $(O)/mmio.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -o $@ $^ -libverbs \
		-Wl,--no-undefined,--version-script=$(RDMA_CORE)/buildlib/provider.map

$(OBJECTS): $(O)/%.o: $(HERE)mthca/%.c $(HEADERS) $(INCLUDE)/config.h
	$(CC) $(FLAGS) -I$(HERE).. $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# A 32-bit host writes its doorbells through this.
$(O)/mmio.o: $(INCLUDE)/config.h
	$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -w -c -o $@ $(RDMA_CORE)/util/mmio.c

# What rdma-core's own build would publish and generate.
$(INCLUDE)/config.h: $(RDMA_CORE)/buildlib/config.h.in $(VERBS_H) $(HERE)Makefile
	rm -rf $(INCLUDE)
	mkdir -p $(addprefix $(INCLUDE)/,infiniband kernel-abi)
	cp -r $(addprefix $(RDMA_CORE)/,ccan util kernel-headers/rdma) $(INCLUDE)
	cp $(RDMA_CORE)/libibverbs/*.h $(INCLUDE)/rdma/ib_user_ioctl_verbs.h $(INCLUDE)/infiniband
	cp $(VERBS_H) $(INCLUDE)/infiniband
	for header in ib_user_verbs.h mthca-abi.h; do \
		python3 $(RDMA_CORE)/buildlib/make_abi_structs.py $(INCLUDE)/rdma/$$header \
			$(INCLUDE)/kernel-abi/$$header || exit; \
	done
	sed -e 's/^#cmakedefine/#define/; s/@IBVERBS_PABI_VERSION@/$(ABI)/; s/@IOCTL_MODE_NUM@/3/' \
		-e 's/@SIZEOF_LONG_CODE@/#define SIZEOF_LONG __SIZEOF_LONG__/' $< >$@
