"""The manual's recipe for PLINK's clumping runs as it is written."""

import re
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from commands import ROOT

PLINK = shutil.which("plink1.9") or shutil.which("plink")


def write_panel(variants, block):
    """200 people, in whom the variants of one `block` are in perfect LD."""
    codes = np.random.default_rng(0).choice(np.uint8([0, 2, 2, 3]), (block.max() + 1, 50, 4))
    packed = (codes << np.uint8([0, 2, 4, 6])).sum(axis=2, dtype=np.uint8)
    with open("panel.bed", "wb") as file:
        file.write(b"\x6c\x1b\x01" + packed[block].tobytes())
    options = {"sep": " ", "header": False, "index": False}
    columns = ["chrom", "id", "cm", "pos", "effect_allele", "other_allele"]
    variants.assign(cm=0)[columns].to_csv("panel.bim", **options)
    pd.DataFrame([[k, k, 0, 0, 0, -9] for k in range(1, 201)]).to_csv("panel.fam", **options)


@pytest.mark.skipif(PLINK is None, reason="needs PLINK 1.9")
def test_plink_clumps_the_loci_around_their_leads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "loci.md").read_text("utf-8"), {}
    for code in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(code, names)
    variants, loci = names["trait"][names["in_loci"]], names["loci"]
    write_panel(
        variants, variants.groupby([variants.chrom, variants.pos // 400_000]).ngroup().values
    )
    command = re.search(r"```sh\nplink (.*?)```", page, re.S)[1].replace("\\\n", "")
    subprocess.run(
        [PLINK, *shlex.split(command), "--memory", "256"], check=True, capture_output=True
    )
    clumps = pd.read_csv("signals.clumped", sep=r"\s+")
    leads = set(variants["id"][loci.index[loci["v_value"] < 1e-4]])
    assert len(leads) > 50 and len(leads & set(clumps["SNP"])) >= 0.95 * len(leads)
    assert clumps["TOTAL"].sum() > 2 * len(clumps)
