# SPDX-License-Identifier: GPL-2.0
"""Each check of scripts/lint is one test."""

import shutil
import subprocess

import pytest

from lab.paths import TOP
from linters import LINT


def checks(option, *marks):
    names = subprocess.check_output([LINT, option], text=True).split()
    return [pytest.param(name, marks=marks) for name in names]


@pytest.mark.parametrize(
    "check", checks("--list") + checks("--list-slow", pytest.mark.slow))
def test_lint(linters, check):
    status, output = linters.result(check)
    assert status == 0, output


@pytest.mark.parametrize("file, line", [
    ("kernel/client/request.c", "ib_post_send(qp, wr, NULL);"),
    ("kernel/server/request.h", "struct rdma_rw_ctx rw;"),
    ("kernel/transport/batch.c", "#include <rdma/ib_verbs.h>"),
    ("kernel/transport/queue.c", '#include "transport/rdma/rdma.h"'),
    ("kernel/common/event.c", '#include "proto/wire.h"'),
    ("kernel/server/main.c", '#include "../client/main.h"'),
    ("tools/lib/base/file.c", '#include "rbdma/command.h"')])
def test_layers_check_finds(tmp_path, file, line):
    for name in "kernel", "tools/lib":
        shutil.copytree(TOP / name, tmp_path / name)
    with open(tmp_path / file, "a") as source:
        print(line, file=source)
    result = subprocess.run([TOP / "scripts/lint-layers", tmp_path],
                            text=True, capture_output=True)
    assert result.returncode == 1
    assert result.stdout.startswith(file) and line in result.stdout
