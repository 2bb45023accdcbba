# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Slow builds live outside the checkout, so that they outlast "make clean" and
# serve every clone. Sourced, not run.

# Or a build that fails inside $(...) would pass for done.
shopt -s inherit_errexit

cache_root=${RBDMA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rbdma}

# A part of a name that changes with these files.
digest()
{
	cat "$@" | sha256sum | cut -c-12
}

# cached NAME COMMAND...: run COMMAND in an empty directory, unless it has
# succeeded there before, and print that directory.
cached()
{
	local dir=$cache_root/$1

	shift
	mkdir -p "$cache_root"
	(
		set -e
		flock 9
		[ -e "$dir/.done" ] && exit
		rm -rf "$dir"
		mkdir "$dir"
		cd "$dir"
		"$@" >&2
		touch .done
	) 9>"$dir.lock"
	echo "$dir"
}
