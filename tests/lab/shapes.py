# SPDX-License-Identifier: GPL-2.0
"""Checks JSON against the pinned shapes, and notes which keys had a value."""

from .pinned import table

KINDS = {kind: dict(word.split("=") for word in words)
         for kind, words in table("json").items()}
SCALARS = {"text": [str], "bool": [bool], "int": [int], "number": [int, float]}


def check_metrics(found, of_pools):
    """A new label would split each series, so none may be added."""
    for name, (kind, *labels) in table("metrics").items():
        if name.startswith("pool_") == of_pools:
            metric = found[f"rbdma_{name}"]
            assert (metric["type"], set(metric["samples"][0]["labels"])) == \
                (kind, set(labels)), name


class Shapes:
    def __init__(self):
        self._keys, self._filled = set(), set()

    def check(self, shape, value, where=""):
        if value is None:
            assert shape.endswith("?"), f"{where} is null"
            return
        shape = shape.rstrip("?")
        if shape in SCALARS:
            assert type(value) in SCALARS[shape], f"{where} is {value!r}"
        elif shape[0] in "[{":
            assert type(value) is (list if shape[0] == "[" else dict), where
            for item in value if shape[0] == "[" else value.values():
                self.check(shape[1:-1], item, where)
        else:
            for key, inner in KINDS[shape].items():
                self.check(inner, value[key], f"{shape}.{key}")
                self._keys.add(f"{shape}.{key}")
                if value[key] not in (None, []):
                    self._filled.add(f"{shape}.{key}")

    def ask(self, guest, command, shape):
        result = guest.run(f"rbdma {command} --json", check=False)
        assert result.data, result
        self.check(shape, result.json(), command)
        return result.json()

    def always_empty(self):
        """The keys whose type has gone unchecked."""
        return self._keys - self._filled
