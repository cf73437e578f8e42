"""The examples in docstrings, the README and the manual all run."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import borrowstat as bs

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]
MODULES = [module.name for module in pkgutil.walk_packages(bs.__path__, "borrowstat.")]


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"bs": bs, "np": np}
    results = []
    for name in MODULES:
        results.append(doctest.testmod(importlib.import_module(name), extraglobs=names))
        plt.close("all")
    assert sum(result.attempted for result in results) > 50
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples(page, tmp_path, monkeypatch, capsys):
    """A ```text block straight after an example is what that example prints."""
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    examples = re.findall(
        r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text("utf-8"), re.S
    )
    assert examples
    for code, shown in examples:
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()
