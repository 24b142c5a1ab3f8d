# SPDX-License-Identifier: GPL-2.0-or-later
# Builds the module outside a kernel tree, and runs the lab. Kbuild lists the objects.

KDIR ?= /lib/modules/$(shell uname -r)/build
# The guest of make lab and make demo. ARCH is Kbuild's.
GUEST_OPTIONS = $(addprefix --kernel ,$(KERNEL)) $(addprefix --arch ,$(GUEST_ARCH))
PREFIX ?= /usr/local
DESTDIR ?= $(INSTALL_MOD_PATH)
# Uninstalling must work after the headers have gone.
RELEASE = $(or $(shell cut -d'"' -f2 $(KDIR)/include/generated/utsrelease.h 2>/dev/null), \
	$(patsubst /lib/modules/%/build,%,$(filter /lib/modules/%/build,$(KDIR))))
# Debian's own Python, which sees the packages that apt installs.
PYTHON := /usr/bin/python3
NEED := scripts/need-packages
TEST_PACKAGES := git python3 python3-pytest python3-pytest-xdist tshark
PYTEST_OPTIONS := -v -n auto --maxprocesses 4 --dist loadgroup
# A user's text as one word for the shell, and a path in which the shell has left ~/ alone.
quote = '$(subst ','\'',$1)'
home = $(if $(filter ~/%,$(firstword $1)),$(subst ~/,$(HOME)/,$1),$1)

.PHONY: modules clean install uninstall provider deb in-tree help lab demo lint test test-full
.PHONY: bench profile parity compare-traces compare-faults compare-tolerance soak mutants coverage

modules clean:
	@test -e $(KDIR)/Makefile || { echo "No kernel headers in $(KDIR):" \
		"install them, or name another kernel's with KDIR=" >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) $@

install: modules
	@scripts/install-module add $(call quote,$(DESTDIR)) ib_mthca.ko

uninstall:
	@scripts/install-module remove $(call quote,$(DESTDIR)) '$(RELEASE)'

# libibverbs does not install its private headers, so these two fetch its source.
WITH_RDMA_CORE = $(NEED) python3 build-essential libibverbs-dev && \
	export RDMA_CORE='$(RDMA_CORE)' && RDMA_CORE=$${RDMA_CORE:-$$(lab/prepare --print rdma-core)}

provider:
	@$(WITH_RDMA_CORE) && $(MAKE) -f provider/Makefile O=dist/provider RDMA_CORE="$$RDMA_CORE"

deb:
	@$(WITH_RDMA_CORE) && scripts/build-deb dist "$$RDMA_CORE"
	@scripts/build-lab-deb dist

in-tree:
	@scripts/in-tree $(call quote,$(call home,$(KSRC)))

help:
	@echo 'make [KDIR=dir]         build ib_mthca.ko for the running kernel, or for KDIR'
	@echo 'make clean [KDIR=dir]   remove what that built'
	@echo 'make install            put it ahead of the stock driver; takes KDIR and DESTDIR'
	@echo 'make uninstall          bring the stock driver back; takes the same'
	@echo 'make provider           build the provider library for this host into dist/provider/'
	@echo 'make deb                install what it takes, and build the Debian packages into dist/'
	@echo 'make in-tree KSRC=dir   put the driver into a kernel tree, in place of stock'
	@echo 'make demo               show the driver at work on emulated cards'
	@echo 'make lab [KERNEL=name]  build what lab/run needs: debian, debian-6.1, debug, mainline'
	@echo 'make lab GUEST_ARCH=arm64  the same for lab/run --arch; make demo takes either too'
	@echo 'make install-lab        install it as mthca-lab; takes PREFIX and DESTDIR, as does uninstall-lab'
	@echo 'make lint               check style and types'
	@echo 'make test [ARGS=...]    lint, unit tests and system tests; ARGS go to pytest'
	@echo 'make test-full          the same with the slow tests; it resumes, unless ARGS=--afresh'
	@echo 'make bench [ARGS=...]   measure both drivers; BENCH_JSON=file saves the figures'
	@echo 'make profile ROW=name   list the instructions of a row of that by function; see ARGS=--help'
	@echo 'make parity [ARGS=...]  compare with the stock driver; see ARGS=--help'
	@echo 'make compare-faults     put both drivers through the same faults'
	@echo 'make compare-traces     list what only one driver asks of the card; see ARGS=--help'
	@echo 'make compare-tolerance  damage replies and refuse commands under both; see ARGS=--help'
	@echo 'make soak [ARGS=...]    checked traffic through 1,000 recoveries; see ARGS=--help'
	@echo 'make mutants [ARGS=...] plant bugs, and see that the tests catch them; see ARGS=--help'
	@echo 'make coverage           the lines of the driver that the tests reach; ARGS go to pytest'

lab:
	@$(NEED) python3
	@lab/prepare $(GUEST_OPTIONS)

.PHONY: install-lab uninstall-lab
install-lab uninstall-lab:
	@scripts/install-lab $(if $(filter install-lab,$@),add,remove) \
		$(call quote,$(DESTDIR)$(call home,$(PREFIX)))

demo:
	@$(NEED) python3
	@lab/run --driver none $(GUEST_OPTIONS) --timeout 300 -- lab-demo </dev/null

lint:
	@scripts/lint

test test-full:
	@$(NEED) $(TEST_PACKAGES)
	@lab/prepare --kernel debian
	@lab/prepare --kernel debug
	@$(PYTHON) -m pytest $(PYTEST_OPTIONS) $(if $(filter test-full,$@),--full --resume) $(ARGS)

bench:
	@$(NEED) python3
	@tests/bench/run $(ARGS)

profile:
	@$(NEED) python3
	@PYTHONPATH=lab:tests $(PYTHON) -m bench.profile $(ARGS) '$(ROW)'

parity compare-traces compare-faults compare-tolerance:
	@$(NEED) python3
	@set -f; PYTHONPATH=lab:tests $(PYTHON) -m compare $@ $(ARGS)

soak:
	@$(NEED) python3
	@PYTHONPATH=lab:tests $(PYTHON) -m soak $(ARGS)

mutants:
	@$(NEED) python3 python3-pytest binutils
	@set -f; PYTHONPATH=lab:tests $(PYTHON) -m mutants $(ARGS)

coverage:
	@$(NEED) $(TEST_PACKAGES)
	@lab/prepare --kernel debug
	@PYTHONPATH=lab:tests $(PYTHON) -m line_coverage $(PYTEST_OPTIONS) --full $(ARGS)
