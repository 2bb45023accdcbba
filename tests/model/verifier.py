# SPDX-License-Identifier: GPL-2.0
"""Build a Promela model once, and search it under many settings."""

import dataclasses
import pathlib
import re
import subprocess

HERE = pathlib.Path(__file__).parent

# Compiling costs more than most searches, so the verifier takes its settings
# from the environment, and names each marked outcome when it first meets it.
WRAPPER = r"""
#define REACHED(name) c_code { static int n; if (!n++) puts("reached " #name); }
#define SET(name) if (getenv(#name)) name = atoi(getenv(#name));
#define CONFIGURE c_code { %s }
#include "%s"
"""


class IncompleteSearch(Exception):
    pass


@dataclasses.dataclass
class Result:
    output: str
    broken: int | None
    reached: set
    states: int


class Verifier:
    def __init__(self, model, directory):
        source = HERE / f"{model}.pml"
        text = (HERE / "common.pml").read_text() + source.read_text()
        declared = " ".join(re.findall(r"^hidden byte (.*?);", text, re.M))
        self.settings = set(re.findall(r"\b[A-Z]\w+", declared))
        self.outcomes = set(re.findall(r"REACHED\((\w+)\)",
                                       source.read_text()))
        self.directory = directory
        calls = " ".join(f"SET({name})" for name in sorted(self.settings))
        (directory / "top.pml").write_text(WRAPPER % (calls, source))
        self._run(["spin", "-a", "top.pml"])
        # A hidden variable is a C global, which a pointer of pan's can shadow.
        self._run(["gcc", "-O1", "-Werror=int-conversion", "-DSAFETY",
                   "-DNOREDUCE", "-DNOFAIR", "-DNOCOMP", "-DMEMLIM=5120",
                   "-o", "pan", "pan.c"])

    def _run(self, command, env=None):
        done = subprocess.run(command, cwd=self.directory, env=env, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              timeout=600)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def search(self, settings, hash_bits=22, depth=10000):
        """Search until a promise breaks, or to the very end."""
        assert set(settings) <= self.settings
        env = {name: str(value) for name, value in settings.items()}
        output = self._run(["./pan", "-n", f"-m{depth}", f"-w{hash_bits}"], env)
        broken = re.search(r"assertion violated.*PROMISE_(\d)", output)
        if not broken:
            # pan reports no error when it only ran out of depth or memory.
            if re.search("not completed|MEMLIM|too small|out of mem", output):
                raise IncompleteSearch(output)
            assert "errors: 0" in output, output
        states = re.search(r"(\S+) states, stored", output)
        return Result(output, int(broken[1]) if broken else None,
                      set(re.findall(r"^reached (\w+)", output, re.M)),
                      int(float(states[1])))
