# SPDX-License-Identifier: GPL-2.0
#
# Each test_*.c is one program. A test_kernel_*.c includes the sources that it
# tests, and a test_tools_*.c is linked with tools/lib: it includes a source
# only to reach its static functions.

top := $(abspath ../..)
O ?= $(top)/build/unit
RBDMA_VERSION ?= test

libraries := cmocka libnl-genl-3.0 libkmod json-c smartcols libudev mount \
	     uuid zlib
names := $(basename $(wildcard test_*.c))

CFLAGS := -O1 -g -Wall -Wextra -Wno-unused-parameter -Werror
sanitizers := -fsanitize=address,undefined -fno-sanitize-recover=all
LDLIBS := $(shell pkg-config --libs $(libraries)) -ldl -pthread
CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DRBDMA_VERSION='"$(RBDMA_VERSION)"' \
	    -I$(top)/kernel -I$(top)/include -I$(top)/tools \
	    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(libraries)))

# Kernel code gets the kernel's own rbtree, and stand-ins for its other headers.
linux = $(shell $(top)/scripts/kernel-source)
kernel_headers = -I$(CURDIR)/include -isystem $(linux)/include
# Those would hide the real linux/*.h from the programs' sources.
stand_ins = $(if $(filter test_kernel_%,$*),$(kernel_headers))

.PHONY: all run tidy FORCE

all: $(names:%=$(O)/%)
run: $(names:%=run-%)
tidy: $(names:%=tidy-%)

$(names:%=$(O)/%): $(O)/%: %.c Makefile
	@mkdir -p $(O)
	$(CC) $(stand_ins) $(CPPFLAGS) $(CFLAGS) $(sanitizers) -MMD -MP \
		-o $@ $< $(filter %.a %.o,$^) $(LDLIBS)

$(filter $(O)/test_tools_%,$(names:%=$(O)/%)): $(O)/tools/lib.a
$(filter $(O)/test_kernel_%,$(names:%=$(O)/%)): $(O)/rbtree.o

$(O)/rbtree.o: Makefile $(wildcard include/linux/*.h)
	@mkdir -p $(O)
	$(CC) $(kernel_headers) $(CFLAGS) $(sanitizers) -c -o $@ \
		$(linux)/lib/rbtree.c

$(O)/tools/lib.a: FORCE
	$(MAKE) -C $(top)/tools O=$(@D) CFLAGS='$(CFLAGS) $(sanitizers)' $@

run-%: $(O)/%
	$<

tidy-%: %.c
	clang-tidy --quiet $< -- $(stand_ins) $(CPPFLAGS)

-include $(names:%=$(O)/%.d)
