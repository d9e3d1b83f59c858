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


@pytest.mark.parametrize("block", blocks("console"))
def test_console_blocks(block, tmp_path):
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
    result = run(python=["-c", block])
    assert result.returncode == 0, result.stderr
    if shown := re.findall(r"print\(.*  # (.*)", block):
        assert result.stdout.splitlines() == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower()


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
