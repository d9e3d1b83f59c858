"""The examples in the README and docs, and in each --help."""

import argparse
import os
import re
import shlex
import sysconfig

import pytest
from helpers import ROOT, TIMEOUT, run, started

from mpisearch.cli.main import make_parser

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


@pytest.mark.slow
@pytest.mark.parametrize("block", blocks("console"))
def test_console_blocks(block, tmp_path):
    assert_console_shows(block, tmp_path)


def assert_console_shows(block, tmp_path):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for example in re.split(r"^\$ ", block, flags=re.M)[1:]:
        # From the table of workers on, the figures vary.
        line, *shown = example.partition("\nrank ")[0].splitlines()
        with started(["sh", "-c", line], {"PATH": path}, cwd=tmp_path) as process:
            stdout, stderr = process.communicate("", timeout=TIMEOUT)
        assert process.returncode == 0, stderr
        assert set(shown) - {printed.rstrip() for printed in stdout.splitlines()} == set()


@pytest.mark.parametrize("block", blocks("python"))
def test_python_blocks(block):
    assert_python_prints(block)


@pytest.mark.slow
def test_the_labels_load_as_the_manual_says(tmp_path):
    """A `py` block needs the files that its page's console block has made."""
    page = (ROOT / "docs/training.md").read_text()
    console, python = (
        re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("console", "py")
    )
    assert_console_shows(console, tmp_path)
    assert_python_prints(python, tmp_path)


def assert_python_prints(block, folder=None):
    result = run(python=["-c", block], cwd=folder)
    assert result.returncode == 0, result.stderr
    if shown := re.findall(r"print\(.*  # (.*)", block):
        assert result.stdout.splitlines() == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower().replace(",", "")


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from parsers(child)


@pytest.mark.parametrize("parser", list(parsers(make_parser())), ids=lambda parser: parser.prog)
def test_every_help_has_examples_that_parse(parser):
    examples = re.findall(r"mpisearch ([^>\n]*)", parser.epilog)
    assert examples
    assert parser.epilog.splitlines()[-1] in parser.format_help()
    for example in examples:
        assert make_parser().parse_args(shlex.split(example)).run
