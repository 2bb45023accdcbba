# SPDX-License-Identifier: GPL-2.0
"""A server that passes from one machine to another."""
