"""What a user's type checker makes of the package."""

import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import borrowstat as bs

ROOT = Path(__file__).parent.parent
CALLS, SLIPS = (ROOT / "tests" / "typed" / name for name in ("calls.py", "slips.py"))
MODULES = "conditional genome io plot report simulate tails workflows"


def test_mypy_reports_each_slip_and_nothing_else():
    for module in ("mypy", "pandas-stubs", "scipy-stubs"):
        pytest.importorskip(module)
    command = [sys.executable, "-m", "mypy", CALLS, SLIPS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    reported = set(re.findall(r"(\w+\.pyi?):(\d+): error: .*\[([a-z-]+)\]$", done.stdout, re.M))
    planted = {
        (SLIPS.name, str(number), line.partition("# error: ")[2])
        for number, line in enumerate(SLIPS.read_text().splitlines(), 1)
        if "# error: " in line
    }
    assert planted
    assert reported == planted, done.stdout + done.stderr


def result_types(name, value):
    """The annotation of what a function, or each public member of a class, gives."""
    if inspect.isclass(value):
        for base in value.__mro__:
            yield from ((f"{name}.{k}", hint) for k, hint in inspect.get_annotations(base).items())
        for k, member in inspect.getmembers(value, lambda member: not inspect.isclass(member)):
            if not k.startswith("_"):
                yield from result_types(f"{name}.{k}", member)
    elif isinstance(value, property):
        yield from result_types(name, value.fget)
    elif inspect.isfunction(value) or inspect.ismethod(value):
        for form in typing.get_overloads(value) or [value]:
            if form.__module__.startswith("borrowstat"):
                yield name, form.__annotations__.get("return", "Any")


def test_nothing_public_gives_any():
    found = [
        (name, str(hint))
        for module in [bs, *(getattr(bs, name) for name in MODULES.split())]
        for public in module.__all__
        for name, hint in result_types(public, getattr(module, public))
        if "._" not in name
    ]
    assert {"p_adjust", "Voom.weights", "ModeratedFit.s2_prior", "Page.html"} <= dict(found).keys()
    is_any = re.compile(r"(^|\| |Optional\[)(typing\.)?Any\b")
    assert not {name for name, hint in found if is_any.search(hint)}
