"""A folder to work in, with the files that the commands read."""

import shlex

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from borrowstat.cli import main
from borrowstat.report import Page
from commands import save

DRAW = Page.plot


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Drawing takes most of a run's time, so a test asks for it with `plots`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Page, "plot", lambda *_: None)


@pytest.fixture
def plots(monkeypatch):
    monkeypatch.setattr(Page, "plot", DRAW)


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        assert main(shlex.split(line)) == code, capsys.readouterr().err
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def study():
    study = bs.simulate.two_groups(400, seed=1)
    columns = {"dose": [0.5, 1, 10] * 4, "arm": [1, 2, 3] * 4, "donor": list("uvwxyz") * 2}
    return save(study.values, study.samples.assign(**columns))


@pytest.fixture
def traits():
    pair = bs.simulate.gwas_pair(6000, shared=0.03, seed=1)
    rows = np.arange(6000)
    table = pd.DataFrame({"SNP": [f"rs{k + 1}" for k in rows], "CHR": pair.chrom})
    table["BP"] = (rows % 273 + 1) * 200_000
    table.assign(P=pair.p).to_csv("a.tsv", sep="\t", index=False)
    table.assign(P=pair.given, hit=rows % 3).to_csv("b.tsv", sep="\t", index=False)
    return table.assign(p=pair.p, given=pair.given)
