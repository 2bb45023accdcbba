# SPDX-License-Identifier: GPL-2.0
"""The man pages that are made from Documentation/."""

import os
import re
import subprocess

import pytest

from building import VERSION, make
from lab.image import run
from lab.paths import TOP

PAGES = {"cli": "rbdma(8)", "rbdmad": "rbdmad(8)", "config": "rbdma.conf(5)"}


def quietly(*command, **options):
    environment = dict(os.environ, MANWIDTH="80", LC_ALL="C.UTF-8")
    done = subprocess.run(command, capture_output=True, text=True,
                          env=environment, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    build = tmp_path_factory.mktemp("build")
    make("man", build=build)
    return {source: (build / "tools/man" /
                     name.replace("(", ".").rstrip(")")).read_text()
            for source, name in PAGES.items()}


def render(page):
    return quietly("man", "--warnings", "-l", "-", input=page)


@pytest.mark.parametrize("name", PAGES)
def test_page_renders_whole_and_without_warnings(pages, name):
    source = TOP / f"Documentation/{name}.rst"
    page = pages[name]
    text = render(page)

    assert text.startswith(PAGES[name].upper())
    assert text.splitlines()[-1].startswith(VERSION)
    headings = re.findall(r"(?m)^[A-Z][A-Z ]+$", text)
    assert headings[:3] == ["NAME", "SYNOPSIS", "DESCRIPTION"]
    assert headings[-1] == "SEE ALSO"
    assert f'"{PAGES[name][:-3]} - ' in run("lexgrog", "-", input=page)
    # Only an example keeps the lines that it was written with.
    for line in text.splitlines():
        assert len(line) <= 80 or line.strip() in source.read_text()
    for literal in re.findall(r"``([^`\n]+)``", source.read_text()):
        assert "".join(literal.split()) in "".join(text.split())


@pytest.mark.parametrize("name", PAGES)
def test_links_name_a_man_page_or_a_file(pages, name):
    source = (TOP / f"Documentation/{name}.rst").read_text()
    text, _ = render(pages[name]).split("SEE ALSO")
    targets = re.findall(r":doc:`(?:[^`]*<)?(\w+)>?`", source)
    assert targets
    for target in targets:
        assert PAGES.get(target, f"Documentation/{target}.rst") in text
