# SPDX-License-Identifier: GPL-2.0
"""What "make footprint" measures. pytest runs these files only when named."""
