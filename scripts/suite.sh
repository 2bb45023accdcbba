# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Which of Debian's suites the lab takes things from. Sourced, not run.

os_release()
(
	# shellcheck source=/dev/null
	. /etc/os-release 2>/dev/null || true
	echo "${!1:-}"
)

own_suite()
{
	os_release VERSION_CODENAME
}

# Debian 12 and 13 each have a 6.12, and only Debian 12 has 6.1.
suite_with_kernel()
{
	if [ "$1" = 6.1 ]; then
		echo bookworm
	else
		own_suite
	fi
}
