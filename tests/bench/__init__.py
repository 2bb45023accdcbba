# SPDX-License-Identifier: GPL-2.0
"""rbdma beside its peers: what "make bench" runs."""
