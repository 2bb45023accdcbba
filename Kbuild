# SPDX-License-Identifier: GPL-2.0

rbdma-version := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' \
			 $(src)/dkms.conf)

obj-m += kernel/

subdir-ccflags-y += -I$(src)/include -I$(src)/kernel -I$(obj)
subdir-ccflags-y += -DRBDMA_VERSION='"$(rbdma-version)"'

# OFED replaces ib_core, and its structures and symbol versions differ from the
# kernel's own. Unless OFED_DIR says otherwise, it is used if it is installed.
ofed-places := /usr/src/ofa_kernel/$(UTS_MACHINE)/$(KERNELRELEASE) \
	       /usr/src/ofa_kernel/$(KERNELRELEASE)
OFED_DIR ?= $(firstword $(wildcard $(ofed-places)))

ifneq ($(OFED_DIR),)
ofed-missing := $(strip $(foreach file,Module.symvers include/rdma/ib_verbs.h, \
			  $(if $(wildcard $(OFED_DIR)/$(file)),,$(file))))
ifneq ($(ofed-missing),)
$(error rbdma: the OFED in $(OFED_DIR) has no $(ofed-missing))
endif
# ccflags would come too late, after the kernel's own headers.
export LINUXINCLUDE := -I$(OFED_DIR)/include -I$(OFED_DIR)/include/uapi \
		       $(LINUXINCLUDE)
subdir-ccflags-y += $(addprefix -include ,\
			$(wildcard $(OFED_DIR)/include/linux/compat-2.6.h))
KBUILD_EXTRA_SYMBOLS += $(OFED_DIR)/Module.symvers
endif

# Distributions backport, so a version number says little about an interface.
# probes.h defines RBDMA_HAVE_NAME for each kernel/probe/name.c that compiles.
# The compiler's reasons against the others stay in kernel/probe/name.log.

probe-names := $(sort $(basename $(notdir $(wildcard $(src)/kernel/probe/*.c))))
probe-results := $(probe-names:%=kernel/probe/%.result)

# A stray warning must not hide a feature, whatever the build's own flags are.
# Nor must -w invent one, by silencing the call of an undeclared function.
probe-cc = $(CC) $(filter-out $(CFLAGS_GCOV) -w,$(c_flags)) \
	   -Wno-error -Werror=implicit-function-declaration \
	   -Werror=incompatible-pointer-types -Werror=int-conversion \
	   -S -o /dev/null

quiet_cmd_probe = PROBE   $*
      cmd_probe = \
	if $(probe-cc) $< 2>$(@:.result=.log); then \
		echo "$(pound)define RBDMA_HAVE_$$(echo $* | tr a-z- A-Z_) 1"; \
	fi >$@

# Broken probing would otherwise look like a kernel with no features, or all.
quiet_cmd_probe_sanity = PROBE   the compiler
      cmd_probe_sanity = \
	echo 'void f(void); void f(void) { bio_put(NULL); }' | \
		$(probe-cc) -include linux/blkdev.h -x c - && \
	! echo 'void f(void); void f(void) { undeclared(); }' | \
		$(probe-cc) -x c - 2>/dev/null || \
		{ echo "rbdma: cannot probe this kernel's features" >&2; \
		  exit 1; }; \
	touch $@

filechk_probes = cat /dev/null $(filter %.result,$^)

$(obj)/probes.ok: $(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,probe_sanity)

$(obj)/kernel/probe/%.result: $(src)/kernel/probe/%.c $(obj)/probes.ok FORCE
	$(call if_changed,probe)

$(obj)/probes.h: $(obj)/probes.ok $(addprefix $(obj)/,$(probe-results)) FORCE
	$(call filechk,probes)

# "make clean" descends through the same targets, and can compile nothing.
ifeq ($(filter %/Makefile.clean,$(MAKEFILE_LIST)),)
$(obj)/kernel: $(obj)/probes.h
endif

targets += probes.ok $(probe-results)
clean-files += probes.h kernel/probe/*.log
