# SPDX-License-Identifier: GPL-2.0
"""Real kernels in QEMU, cabled together. See Documentation/testing.rst."""
