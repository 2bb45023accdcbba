# SPDX-License-Identifier: GPL-2.0
"""Random faults under a checked load. See Documentation/torture.rst."""
