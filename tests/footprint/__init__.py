# SPDX-License-Identifier: GPL-2.0
"""What "make footprint" measures. pytest finds these files only by name."""
