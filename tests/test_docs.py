"""Runs the manual's `sh` and `python` examples, a page at a time, and follows its links."""

import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

import phenoloom as ph
from phenoloom.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if any("mimic-iv-demo" in code for _, code in examples(page)):
        shutil.copytree(request.getfixturevalue("shared_data") / "mimic-iv-demo", "mimic-iv-demo")
    assert cli("simulate", "icu", "--out", "icu").code == 0
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                assert words[0] == "phenoloom", line
                finished = cli(*words[1:])
                assert finished.code == 0, f"{line}\n{finished.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_functions_that_the_methods_page_names_exist():
    names = re.findall(r"`(\w+\.\w+)\.(\w+)`", (ROOT / "docs/methods.md").read_text("utf-8"))
    assert names
    for module, name in names:
        assert hasattr(import_module(f"phenoloom.{module}"), name), name


def test_the_reference_has_every_command_and_public_name():
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    for name in {*get_command(app).commands, *ph.__all__} - {"__version__"}:
        assert re.search(rf"[`.]{name}\b", page), name
