# SPDX-License-Identifier: GPL-2.0

BUILD ?= build
PREFIX ?= /usr
PYTHON ?= /usr/bin/python3

ifndef KVER
KVER := $(shell scripts/kernel-release $(KDIR))
endif
KDIR ?= /lib/modules/$(KVER)/build

version := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' dkms.conf)
out := $(abspath $(BUILD))
kernel_out := $(out)/$(KVER)
modules := rbdma_core.ko client/rbdma.ko server/rbdma_server.ko

libvirt := tools/integrations/libvirt
ceph := tools/integrations/ceph
plugins = $(DESTDIR)/usr/share/perl5/PVE/Storage/Custom
agents = $(DESTDIR)/usr/lib/ocf/resource.d/rbdma
tools_make = $(MAKE) -C tools O=$(out)/tools PREFIX=$(PREFIX) \
	     RBDMA_VERSION=$(version)
pytest = $(PYTHON) -m pytest $(if $(T),-k '$(T)') $(PYTEST_FLAGS)
if_debian := test ! -e /etc/debian_version ||

MAKEFLAGS += --no-print-directory
export RBDMA_BUILD := $(out)
export PYTHONPYCACHEPREFIX := $(out)/pycache
# These make pytest diff whole disk blocks, line by line.
unexport CI BUILD_NUMBER

.PHONY: all modules tools man install install-modules install-tools \
	install-programs install-dkms install-libvirt install-proxmox install-ceph \
	install-pacemaker \
	deb rpm sysext deps clean help lint format tidy unit test test-all \
	test-debug demo lab

all: modules tools man ## build the modules, the programs and the man pages

# Before 6.13 kbuild writes beside the sources, so it gets a tree of links.
modules: ## build the modules for KVER, or against KDIR
	@test -e $(KDIR)/Makefile || \
		{ echo "No kernel headers in $(KDIR): run 'make deps'." >&2; \
		  exit 1; }
	@mkdir -p $(kernel_out)
	@find $(kernel_out) -type l -delete
	@cp -rsf $(addprefix $(CURDIR)/,Kbuild dkms.conf include kernel) \
		$(kernel_out)
	$(MAKE) -C $(KDIR) M=$(kernel_out) modules

tools: ## build rbdma and rbdmad
	+$(tools_make) all

man: ## build the man pages
	+$(tools_make) man

install: install-modules install-tools ## install under DESTDIR and PREFIX

install-modules: modules
	install -D -m 644 -t $(DESTDIR)/lib/modules/$(KVER)/extra \
		$(addprefix $(kernel_out)/kernel/,$(modules))
	$(if $(DESTDIR),,depmod $(KVER))

install-tools: install-programs man
	+$(tools_make) DESTDIR=$(abspath $(DESTDIR)) install-man

install-programs: tools ## as install-tools, without man pages or Sphinx
	+$(tools_make) DESTDIR=$(abspath $(DESTDIR)) install

install-libvirt: ## install the hook and the command for a domain's disks
	install -D -t $(DESTDIR)/etc/libvirt/hooks/qemu.d $(libvirt)/rbdma
	install -D -t $(DESTDIR)$(PREFIX)/sbin $(libvirt)/rbdma-libvirt
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/rbdma-libvirt \
		$(libvirt)/rbdma_disks.py
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man8 \
		$(libvirt)/rbdma-libvirt.8
	sed -i 's|"/usr/|"$(PREFIX)/|' \
		$(DESTDIR)/etc/libvirt/hooks/qemu.d/rbdma \
		$(DESTDIR)$(PREFIX)/sbin/rbdma-libvirt \
		$(DESTDIR)$(PREFIX)/share/rbdma-libvirt/rbdma_disks.py

install-ceph: ## install what a gateway for Ceph needs
	install -D -t $(DESTDIR)$(PREFIX)/sbin $(ceph)/rbdma-ceph
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/rbdma-ceph/rbdma_ceph \
		$(ceph)/rbdma_ceph/*.py
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man8 $(ceph)/rbdma-ceph.8
	sed -i 's|"/usr/|"$(PREFIX)/|' $(DESTDIR)$(PREFIX)/sbin/rbdma-ceph

install-pacemaker: ## install the resource agents for Pacemaker
	install -D -t $(agents) tools/integrations/pacemaker/*
	sed -i 's|=/usr/sbin/|=$(PREFIX)/sbin/|' $(agents)/server $(agents)/image

install-proxmox: ## install the storage plugin for Proxmox VE
	install -D -m 644 -t $(plugins) \
		tools/integrations/proxmox/RbdmaPlugin.pm
	install -D -m 644 -t $(plugins)/Rbdma \
		tools/integrations/proxmox/Rbdma/*.pm
	sed -i 's|/usr/sbin/|$(PREFIX)/sbin/|' $(plugins)/Rbdma/Command.pm

install-dkms: ## install the modules' source where DKMS looks for it
	find Kbuild dkms.conf include kernel ! -name '*.mod.c' \
		\( -name '*.[ch]' -o -name Kbuild -o -name dkms.conf \) | \
		xargs -I{} install -D -m 644 {} \
			$(DESTDIR)/usr/src/rbdma-$(version)/{}

deb: ## build the Debian packages, in BUILD/packages
	@scripts/deps tools docs deb
	scripts/package deb $(version) $(out)

rpm: ## build the RPM packages, in BUILD/packages
	@$(if_debian) scripts/deps tools docs rpm
	scripts/package rpm $(version) $(out)

sysext: modules ## build a systemd-sysext image for KVER, in BUILD/packages
	@$(if_debian) scripts/deps tools docs sysext
	+scripts/sysext $(version) $(KVER) $(out)

.PHONY: truenas
truenas: ## build that image for the TrueNAS update file UPDATE; FLAVOR=debug
	@$(if_debian) scripts/deps tools docs sysext
	+@scripts/truenas-image "$$UPDATE" "$${FLAVOR:-production}" $(out)

deps: ## install the Debian packages that the build needs
	@scripts/deps build docs

demo: ## show a remote disk in two QEMU guests; STAY=1 ends in their shells
	@scripts/deps lab
	@cd tests && $(PYTHON) demo.py $(if $(STAY),--stay)

lab: ## boot a server and a host, and open their shells
	@scripts/deps lab
	@cd tests && $(PYTHON) -m lab

test: ## run the linters and the quick tests; T=EXPR picks tests by name
	@scripts/deps lab test
	@$(pytest) $(if $(T),,-m 'not slow')

test-all: ## run the slow tests too; it goes on where it was interrupted
	@scripts/deps lab test test-all
	@$(pytest) --resume

test-debug: ## run the quick system tests under KASAN, lockdep and kmemleak
	@scripts/deps lab test debug
	@RBDMA_KERNEL=$(or $(RBDMA_KERNEL),debug) $(pytest) \
		$(if $(T),,-m 'lab and not slow')
	@$(MAKE) coverage

.PHONY: coverage
coverage: ## list the lines of kernel/ that no test-debug has run so far
	@PYTHONPATH=tests $(PYTHON) -m lab.coverage

.PHONY: test-hardware
test-hardware: ## test two real machines: RBDMA_SERVER, RBDMA_HOST, RBDMA_LINK
	@$(pytest) -o pythonpath='tests tests/system' tests/hardware/suite.py

.PHONY: torture
torture: ## check every block through FAULTS random faults, drawn from SEED; BACKING=zfs|pair
	@scripts/deps lab test
	@RBDMA_SEED=$(or $(SEED),1) RBDMA_FAULTS=$(or $(FAULTS),500) \
		RBDMA_BACKING=$(or $(BACKING),loop) \
		RBDMA_TRANSPORT='$(or $(RBDMA_TRANSPORT),rxe)' \
		$(pytest) -s tests/torture/long_run.py

.PHONY: fuzz
fuzz: ## fuzz each parser for DURATION seconds; T=NAME picks one
	@scripts/deps tools test
	$(MAKE) -C tests/fuzz O=$(out)/fuzz explore$(if $(T),-$(T))

.PHONY: bench
bench: ## measure rbdma beside NVMe-oF and RNBD; BENCH_FLAGS=--help says more
	@scripts/deps lab bench
	@PYTHONPATH=tests $(PYTHON) -m bench $(BENCH_FLAGS)

.PHONY: footprint
footprint: ## measure memory, 600 disks, 4,000 exports, and the locks that an I/O takes
	@scripts/deps lab test debug
	@RBDMA_CPUS=8 $(pytest) -s tests/footprint/memory.py
	@RBDMA_CPUS=1 $(pytest) -s tests/footprint/scale.py \
		tests/footprint/commands.py tests/footprint/host_commands.py \
		tests/footprint/volumes.py
	@RBDMA_KERNEL=debug $(pytest) -s tests/footprint/locks.py

.PHONY: docs
docs: ## build the manual, in BUILD/html
	@$(if_debian) scripts/deps docs
	$(PYTHON) -m sphinx -q -W --keep-going Documentation $(out)/html

unit: ## run the unit tests alone
	@scripts/deps lab test
	$(MAKE) -C tests/unit O=$(out)/unit RBDMA_VERSION=$(version) run

lint: ## run the linters alone
	@scripts/deps lab test
	@scripts/lint

tidy:
	+$(tools_make) tidy
	$(MAKE) -C tests/unit O=$(out)/unit RBDMA_VERSION=$(version) tidy
	$(MAKE) -C tests/fuzz O=$(out)/fuzz tidy

format: ## lay the C sources out as the linter wants them
	@$(if_debian) scripts/deps test
	@scripts/c-sources | xargs clang-format -i

clean: ## remove BUILD
	rm -rf $(out)

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | \
		awk -F'|' '{ printf "  %-17s%s\n", $$1, $$2 }'
	@echo
	@echo "  KVER=$(KVER) BUILD=$(BUILD) PREFIX=$(PREFIX)"
