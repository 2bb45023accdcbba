# SPDX-License-Identifier: GPL-2.0
"""The ways in which the lab fails a test."""


class LabError(Exception):
    pass


class CommandFailed(LabError):
    def __init__(self, result):
        super().__init__(str(result))
        self.result = result


class Timeout(LabError):
    pass


class GuestDown(LabError):
    pass


class KernelWarning(LabError):
    pass
