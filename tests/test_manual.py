"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from preheat.cli.commands import app
from preheat_resources import manual
from tests.support import tiny

ROOT = Path(__file__).parents[1]


def example(language, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lease.txt").write_text(tiny.SAMPLE)
    Path("questions.txt").write_text("Are pets allowed? [yes/no]")
    (code,) = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / "scripting.md").read_text(), re.DOTALL)
    return code.replace(tiny.REAL_MODEL, str(model))


def test_the_command_line_example(llama, tmp_path, monkeypatch):
    for line in example("sh", llama, tmp_path, monkeypatch).splitlines():
        assert CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False).exit_code == 0, line
    assert Path("lease-cache.safetensors").exists() and Path("answers.xlsx").exists()


@pytest.mark.real_model
def test_the_python_example(tmp_path, monkeypatch, capsys):
    exec(example("python", tiny.REAL_MODEL, tmp_path, monkeypatch), {})
    printed = capsys.readouterr().out
    assert "670 of 670" in printed and "has no cache" in printed


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if section else [""]
        assert section in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_help_has_each_job_and_nothing_that_it_cannot_show():
    text = manual()
    assert all(f"\n# {title}" in text for title in ("Working in a table", "Asking a codebase", "Keeping a library"))
    assert "](" not in text and "small models get many wrong" in text
