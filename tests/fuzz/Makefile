# SPDX-License-Identifier: GPL-2.0
#
# Each fuzz_*.c is one libFuzzer program. run-NAME is short, and the same every
# time; explore-NAME is random, and keeps its corpus for the next time.

top := $(abspath ../..)
O ?= $(top)/build/fuzz
RUNS ?= 2000
DURATION ?= 60

names := $(patsubst fuzz_%.c,%,$(wildcard fuzz_*.c))
libraries := libnl-genl-3.0 json-c uuid zlib

product := $(addprefix kernel/proto/,frame message stream) \
	   $(addprefix tools/lib/volume/,dataset request rights) \
	   tools/lib/reconcile/lock \
	   $(addprefix tools/lib/base/,address dirs error file program rbd row \
		spelling status util value) \
	   $(addprefix tools/lib/config/,access export_settings host_config ini ini_edit keys \
		record server_config token volume_options) \
	   tools/lib/netlink/attr

CC := clang
CFLAGS := -O1 -g1 -Wall -Wextra -Werror -fsanitize=fuzzer,address,undefined \
	  -fno-sanitize-recover=all
# The stack's depth differs between runs, and ASan may be mapped where a PIE is.
CFLAGS += -fno-sanitize-coverage=stack-depth -fno-pie
LDFLAGS := -no-pie
LDLIBS := $(shell pkg-config --libs $(libraries))
CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -I$(top)/kernel -I$(top)/include \
	    -I$(top)/tools \
	    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(libraries)))

# $(call fuzz,CORPUS)
fuzz = mkdir -p $(1) && RBDMA_CORPUS=$(1) $< $(1) -timeout=60 \
       -artifact_prefix=$<-

.PHONY: all run explore tidy

all: $(names:%=$(O)/%)
run: $(names:%=run-%)
explore: $(names:%=explore-%)
tidy: $(patsubst %.c,tidy-%,$(wildcard *.c))

$(O)/obj/kernel/%.o $(O)/obj/tests/fuzz/fuzz_kernel_%.o tidy-fuzz_kernel_%: \
	CPPFLAGS += -I$(top)/tests/unit/include

$(O)/obj/%.o: $(top)/%.c Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(O)/product.a: $(product:%=$(O)/obj/%.o)
	@rm -f $@
	$(AR) rcs $@ $^

$(names:%=$(O)/%): $(O)/%: $(O)/obj/tests/fuzz/fuzz_%.o \
			   $(O)/obj/tests/fuzz/harness.o $(O)/product.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

# Tracing comparisons would feed addresses, which differ, into the mutations.
run-%: $(O)/%
	rm -rf $<.short
	$(call fuzz,$<.short) -seed=1 -runs=$(RUNS) -use_cmp=0 -reload=0

explore-%: $(O)/%
	$(call fuzz,$<.corpus) -max_total_time=$(DURATION)

# The analyzer is slow, and the sanitizers see all of this code run.
tidy-%: %.c
	clang-tidy --quiet '--checks=-clang-analyzer-*' $< -- $(CPPFLAGS)

-include $(wildcard $(O)/obj/*/*/*.d $(O)/obj/*/*/*/*.d)
