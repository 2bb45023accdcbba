# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Finding and copying a kernel's modules for the lab. Sourced, not run.

# kernel_root NAME: print the directory with that kernel's boot/ and lib/modules/.
kernel_root()
{
	case $1 in
	debug | kasan) "${BASH_SOURCE[0]%/*}/debug-kernel" "$1" ;;
	*) "${BASH_SOURCE[0]%/*}/debian-kernel" "$1" ;;
	esac
}

# copy_module FILE DIRECTORY: an emulator is slow to unpack and to check BTF.
copy_module()
{
	local copy

	copy=$2/$(basename "${1%.xz}")
	xz -dcf "$1" >"$copy"
	objcopy --strip-debug --remove-section=.BTF "$copy"
}

# copy_modules TREE DIRECTORY NAME...: with all that they depend on.
copy_modules()
{
	local name file

	for name in "${@:3}"; do
		sed -n "\|^kernel/[^:]*/$name\.ko[^:]*:|s/://p" "$1/modules.dep"
	done | tr ' ' '\n' | sort -u | while read -r file; do
		copy_module "$1/$file" "$2"
	done
}
