# SPDX-License-Identifier: GPL-2.0
#
# Each test_*.c includes the sources that it tests, and is one program.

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

# The stand-ins would hide the real linux/*.h from the programs' sources.
stand_ins = $(if $(filter test_kernel_%,$*),-I$(CURDIR)/include)

.PHONY: all run tidy

all: $(names:%=$(O)/%)
run: $(names:%=run-%)
tidy: $(names:%=tidy-%)

$(names:%=$(O)/%): $(O)/%: %.c Makefile
	@mkdir -p $(O)
	$(CC) $(stand_ins) $(CPPFLAGS) $(CFLAGS) $(sanitizers) -MMD -MP -o $@ $< $(LDLIBS)

run-%: $(O)/%
	$<

tidy-%: %.c
	clang-tidy --quiet $< -- $(stand_ins) $(CPPFLAGS)

-include $(names:%=$(O)/%.d)
