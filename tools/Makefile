# SPDX-License-Identifier: GPL-2.0

top := $(abspath ..)
O ?= $(top)/build/tools
PREFIX ?= /usr
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
RBDMA_VERSION ?= $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' ../dkms.conf)

CFLAGS ?= -O2 -g
warnings := -Wall -Wextra -Wshadow -Wmissing-prototypes
lib_needs := libnl-genl-3.0 json-c uuid zlib
rbdma_needs := $(lib_needs) smartcols libibverbs librdmacm
rbdmad_needs := $(lib_needs) libudev libsystemd
# The last three are not linked: lib opens them when it needs them.
libraries := $(sort $(rbdma_needs) $(rbdmad_needs) gnutls libkmod mount)
includes := $(shell $(PKG_CONFIG) --cflags $(libraries))
cppflags := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	    -DRBDMA_VERSION='"$(RBDMA_VERSION)"' -I$(top)/include -I$(CURDIR) \
	    $(patsubst -I%,-isystem %,$(includes))

sources := $(wildcard lib/*/*.c rbdma/*.c rbdma/*/*.c rbdmad/*.c)
objects = $(patsubst %.c,$(O)/obj/%.o,$(filter $(1)/%,$(sources)))

pages := $(addprefix $(O)/man/,rbdma.8 rbdmad.8 rbdma.conf.5)

rules = $(DESTDIR)$(UDEVDIR)/rules.d
units = $(DESTDIR)$(UNITDIR)
share = $(DESTDIR)$(PREFIX)/share
completions = $(share)/bash-completion/completions

.PHONY: all man install install-man tidy
.DELETE_ON_ERROR:

all: $(O)/rbdma $(O)/rbdmad
man: $(pages)

$(O)/obj/%.o: %.c Makefile ../dkms.conf
	@mkdir -p $(@D)
	$(CC) $(cppflags) $(CPPFLAGS) $(warnings) $(CFLAGS) -MMD -MP -c -o $@ $<

# From an archive, each program takes only the parts that it calls.
$(O)/lib.a: $(call objects,lib)
	@rm -f $@
	$(AR) rcs $@ $^

$(O)/rbdma: $(call objects,rbdma) $(O)/lib.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl -pthread \
		$(shell $(PKG_CONFIG) --libs $(rbdma_needs))

$(O)/rbdmad: $(call objects,rbdmad) $(O)/lib.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl -pthread \
		$(shell $(PKG_CONFIG) --libs $(rbdmad_needs))

$(pages) &: man/conf.py ../dkms.conf $(wildcard ../Documentation/*.rst)
	$(PYTHON) -B -m sphinx -q -b man -c man -D version=$(RBDMA_VERSION) \
		../Documentation $(O)/man

install-man: man
	install -D -m 644 -t $(share)/man/man5 $(filter %.5,$(pages))
	install -D -m 644 -t $(share)/man/man8 $(filter %.8,$(pages))

install: all
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/sbin $(O)/rbdma $(O)/rbdmad
	install -D -m 644 -t $(rules) packaging/udev/*.rules
	install -D -m 644 -t $(units) packaging/systemd/*.service
	sed -i 's|/usr/sbin/|$(PREFIX)/sbin/|' $(rules)/*-rbdma*.rules \
		$(units)/rbdma*.service
	install -d $(units)/shutdown.target.wants
	ln -sf ../rbdma-shutdown.service $(units)/shutdown.target.wants
	install -D -m 644 packaging/completion/rbdma.bash $(completions)/rbdma
	ln -sf rbdma $(completions)/rbdmad
	install -D -m 644 -t $(share)/rbdma \
		integrations/prometheus/rbdma.rules.yml \
		integrations/grafana/rbdma.dashboard.json

tidy: $(sources:%=tidy-%)

$(sources:%=tidy-%): tidy-%:
	clang-tidy --quiet $* -- $(cppflags)

-include $(sources:%.c=$(O)/obj/%.d)
