"""The commands give the library's numbers, and leave a folder whole whatever happens."""

import base64
import csv
import gzip
import html
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from borrowstat.cli import _loci, _tables, main
from borrowstat.cli._commands import borrowstat
from borrowstat.report import Page

ROOT = Path(__file__).parent.parent
PROGRAM = [sys.executable, "-c", "from borrowstat.cli import main; raise SystemExit(main())"]
DE = "de y.tsv sheet.tsv --compare group treated control -o out"
CFDR = "cfdr a.tsv b.tsv -o out"
NAMES = ["<b>x</b>", "$a_b$", "=1+1", "[red]y[/]", "{{7*7}}"]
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


def save(y, sheet):
    y.to_csv("y.tsv", sep="\t", index_label="id")
    sheet.to_csv("sheet.tsv", sep="\t", index_label="sample")
    return y, sheet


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


def results(name="results.tsv.gz"):
    return pd.read_csv(Path("out", name), sep="\t", dtype={"id": str}).set_index("id")


def record():
    return json.loads(Path("out/run.json").read_text())


def contents():
    return {path.name: path.is_file() and path.read_bytes() for path in Path("out").iterdir()}


def assert_same(written, table):
    assert written.index.tolist() == table.index.tolist()
    shared = table.columns.drop(["wald_p_value", "lr_p_value"], errors="ignore")
    np.testing.assert_allclose(written[shared], table[shared], rtol=1e-9)


def page_text(folder="out"):
    """The report's text, and that of its plots."""
    page = Path(folder, "report.html").read_text("utf-8")
    images = [base64.b64decode(x).decode() for x in re.findall(r"svg\+xml;base64,([^\"]+)", page)]
    assert "Not drawn" not in page and len(page.encode()) < 5e6
    assert not re.search(r'<script|(src|href)="(?!data:|#)', page)
    return [html.unescape(re.sub("<[^>]*>", "", part)) for part in (page, "".join(images))]


def fit(y, sheet, design="~ group", **options):
    return bs.lm_fit(y, design, sheet, **options)


LINEAR = {
    "--design '~ group + age' --compare group control treated --trend --robust": lambda *s: (
        fit(*s, "~ group + age")
        .compare("group", "control", "treated")
        .e_bayes(trend=True, robust=True)
    ),
    "--design '~ group' --block donor --weights age --threshold 0.2": lambda *s: (
        fit(*s, block="donor", weights="age").e_bayes().treat(0.2)
    ),
    "--compare arm 3 1": lambda *s: fit(*s, "~ C(arm)").compare("arm", 3, 1).e_bayes(),
    "--design '~ C(dose) + group' --compare dose 10.0 .5": lambda *s: (
        fit(*s, "~ C(dose) + group").compare("dose", 10, 0.5).e_bayes()
    ),
    "--design '~ donor' --contrast '(u + v)/2 - w' --normalize quantile": lambda y, s: (
        fit(bs.quantile_normalize(y), s, "~ donor").contrasts({"c": "(u + v)/2 - w"}).e_bayes()
    ),
}


@pytest.mark.parametrize("options", LINEAR)
def test_de_gives_the_librarys_table(study, run, options):
    run(f"de y.tsv sheet.tsv -o out {options}")
    assert_same(results(), LINEAR[options](*study).top_table(n=None))


def test_several_tests_share_one_table(study, run, plots):
    run("de y.tsv sheet.tsv -o out --design '~ group + donor' --term donor --term group --parquet")
    written = pd.read_parquet("out/results.parquet").set_index("id")
    moderated = fit(*study, "~ group + donor").e_bayes()
    for term in ("donor", "group[T.treated]"):
        assert_same(written[written["term"] == term], moderated.top_table(term, n=None))
        assert term in page_text()[0]


def test_numbered_groups_are_not_fitted_as_a_slope_unasked(study, run):
    save(study[0], study[1].assign(patient=[1, 2, 3, 5, 6, 7] * 2, stage=[1, 2, 4] * 4))
    for design in ("~ patient + group", "~ group + patient - 1", "~ (group + patient)"):
        assert "Write C(patient)" in run(f"{DE} --design '{design}'", 1)
    assert "slope" not in run(f"{DE} --design '~ I(patient) + C(stage) + group'")
    assert "'stage' was fitted as a slope" in run(f"{DE} --design '~ stage + group'")


def test_an_annotation_may_list_only_its_members(traits, run):
    table = pd.read_csv("a.tsv", sep="\t")
    table["open"] = (table["P"] < 1e-4) | (table.index % 9 == 0)
    table.to_csv("all.csv")
    table[table["open"]].to_csv("members.csv")
    run(f"{CFDR} --annotations all.csv open")
    whole = results()
    assert "variants have no open" in run(f"{CFDR} --annotations members.csv open")
    np.testing.assert_array_equal(results()["neg_log10_v"], whole["neg_log10_v"])
    table[table["P"] < 0.01].to_csv("top.csv")
    assert "chosen by p" in run(f"{CFDR} --annotations top.csv BP", 1)


def test_survival_from_raw_spots(run, plots):
    study = bs.simulate.array_study(normals=0)
    sheet = study.samples.assign(state=study.samples["died"].map({1: "dead", 0: "alive"}))
    y, _ = save(study.intensities.set_axis(study.probes.to_numpy()), sheet)
    line = "de y.tsv sheet.tsv -o out --values intensities --normexp --offset 16 "
    line += "--average-replicates --design '~ age' --time months --event state"
    assert "--event-value" in run(line, 1)
    save(y, sheet.assign(state=["Unknown", *sheet.state[1:]]))
    assert "Recode it to two values" in run(f"{line} --event-value dead", 1)
    save(y, sheet)
    run(f"{line} --event-value dead")
    logs = bs.average_replicates(bs.log2(bs.normexp(y), offset=16))
    cox = bs.cox_fit(logs, sheet, time="months", event="died", adjust="~ age")
    assert_same(results(), cox.top_table(n=None))
    assert "high (n = 21)" in page_text()[1]


def test_zeros_that_may_be_missing_are_not_tested_unasked(run):
    study = bs.simulate.two_groups(200)
    save((study.values + 17).mask(study.values < 6, 0), study.samples)
    assert "stand for missing values" in run(DE, 1)
    run(f"{DE} --values log")


RAW = {
    "counts": lambda y, rng: rng.poisson(2**y),
    "few counts": lambda y, rng: rng.poisson(y),
    "intensities": lambda y, rng: 2**y,
    "less background": lambda y, rng: 2**y - 100,
    "small and less background": lambda y, rng: 2**y / (2**y).max() * 50 - 0.5,
    "scaled down": lambda y, rng: 2**y / (2**y).max() * 50,
    "ratios": lambda y, rng: 2 ** (y - y.mean(axis=1, keepdims=True)).clip(-3, 3),
    "narrow": lambda y, rng: rng.uniform(5, 40, (400, 1)) * rng.lognormal(0, 0.1, y.shape),
    "beta": lambda y, rng: bs.m_to_beta(y - 8),
}


@pytest.mark.parametrize("kind", RAW)
def test_raw_values_are_never_taken_for_logs(study, run, kind):
    y, sheet = study
    save(pd.DataFrame(RAW[kind](y.to_numpy(), np.random.default_rng(0)), y.index, y.columns), sheet)
    assert "--values counts" in run(DE, 1)
    assert not Path("out").exists()


def test_counts_go_through_voom(study, run):
    y, sheet = study
    counts = (2 ** (y - 3)).round()
    save(counts, sheet)
    assert "no logs" in run(f"{DE} --values log", 1)
    save(pd.concat([counts, counts[:1].set_axis(["__no_feature"])]), sheet)
    assert "raw counts" in run(f"{DE} --values as-is", 1)
    run(DE)
    kept = counts[bs.is_expressed(counts, "~ group", sheet)]
    assert_same(results(), fit(bs.voom(kept, "~ group", sheet), sheet).e_bayes().top_table(n=None))
    assert record()["counts"]["features_with_low_counts"] == 400 - len(kept) > 0


def test_a_format_says_that_it_holds_intensities(run):
    folder = ROOT / "tests" / "inputs" / "matrices"
    study = bs.io.read_study(folder / "expected.tsv", folder / "samples.csv")
    y = study.values.fillna(0).add_prefix("LFQ intensity ")
    y.to_csv("y.tsv", sep="\t", index_label="Majority protein IDs")
    study.samples.to_csv("sheet.tsv", sep="\t")
    told = run("de y.tsv sheet.tsv --design '~ group' -o out")
    assert_same(results(), fit(np.log2(study.values), study.samples).e_bayes().top_table(n=None))
    for text in (told, page_text()[0], str(record()["inputs"])):
        assert "Read 1 zero as missing" in text


def test_text_stays_text(study, run, plots):
    y, sheet = study
    y = y.rename(index=dict(zip(y.index, NAMES, strict=False)))
    y.iloc[:5, 6:] -= 30
    y.columns = sheet.index = [*NAMES, *"abcdefg"]
    y.insert(0, "@note", "open('ran', 'w')")
    sheet["$g_1$"] = np.repeat(["<i>open('ran','w')", "=[b]$x_1$"], 6)
    save(y, sheet)
    told = run("""de y.tsv sheet.tsv --compare '$g_1$' '=[b]$x_1$' "<i>open('ran','w')" -o out""")
    term = "=[b]$x_1$ - <i>open('ran','w')"
    assert term in told
    page, images = page_text()
    assert all(name in page and name in images for name in [*NAMES, "$g_1$", "=[b]$x_1$"])
    written = results()
    assert set(written.index[:5]) == {"'=1+1", *NAMES} - {"=1+1"}
    assert written.columns[0] == "'@note" and written["term"].iloc[0] == f"'{term}"
    assert written["estimate"].iloc[0] < -20
    assert not Path("ran").exists()


def test_cells_are_escaped_only_where_they_must_be(monkeypatch):
    monkeypatch.setattr(_tables, "_BLOCK_ROWS", 3)
    plain = ["-1", "-2.5e-3", "-", "a-b", 'say "x"', "a\tb", "a\nb", "a,=b", "007", "é"]
    risky = ["=1+1", "+A1", "-1+1", "@x", " =1", "\t=1"]
    logs = np.array([400, 400.3, 0, 2, 1e6 + 0.5, np.nan, 3.5, 323.9] * 2)
    ids = pd.Series(plain + risky)
    columns = {"id": ids, "kind": ids.astype("category"), "p": _tables.Probabilities(logs)}
    for name in ("x.tsv.gz", "x.parquet"):
        _tables.write_table(Path(name), columns, lambda _: None)
    assert pd.read_parquet("x.parquet")["id"].tolist() == ids.tolist()
    with gzip.open("x.tsv.gz", "rt", encoding="utf-8", newline="") as file:
        first, second, p = zip(*list(csv.reader(file, delimiter="\t"))[1:], strict=True)
    assert list(first) == list(second) == plain + [f"'{cell}" for cell in risky]
    assert p[:6] == ("1e-400", "5.01187233627e-401", "1", "0.01", p[4], "NA")
    assert re.fullmatch(r"3\.162277\d+e-1000001", p[4])


def test_cfdr_gives_the_librarys_values(traits, run, plots):
    text = Path("a.tsv").read_text().replace(f"\t{traits.p[0]}\n", "\t1e-900\n")
    Path("a.tsv").write_text(text.replace("rs1\t", "$a_b$<b>\t"))
    run(f"{CFDR} --exclude MHC --exclude chr2 --null-correlation 0 --fdr 0.1")
    is_out = (traits.CHR == 2) | ((traits.CHR == 6) & traits.BP.between(25e6, 35e6))
    p, given = -np.log10(traits.p.mask(is_out)), -np.log10(traits.given)
    p[0] = 900
    result = bs.cfdr(p, given=given, folds=traits.CHR, neg_log10=True, null_correlation=0)
    written = results()
    np.testing.assert_allclose(written["neg_log10_v"], result.neg_log10_v, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(written["adj_v_value"], result.adj_v_value, rtol=1e-9)
    for name, mask in {"hit": result.hits(0.1), "gained": result.gained(0.1)}.items():
        assert written[name].tolist() == mask.tolist()
    assert written["excluded"].tolist() == is_out.tolist()
    assert results("loci.tsv")["hits"].sum() == record()["counts"]["hits"] == written["hit"].sum()
    assert re.search(r"\t1e-900\t[\d.]+e-\d{3}\t", Path("out/loci.tsv").read_text())
    page, images = page_text()
    assert "1.00e-900" in page and "$a_b$<b>" in page and "$a_b$<b>" in images


def test_conjunction_and_several_covariates(traits, run, plots):
    run(f"{CFDR} --conjunction")
    both = bs.conditional.conjunction(traits.p, given=traits.given, folds=traits.CHR)
    np.testing.assert_allclose(results()["adj_v_value"], both.adj_v_value, rtol=1e-8)
    assert page_text()[1]
    other = traits.given[::-1].to_numpy()
    traits[["SNP"]].assign(odd=other).to_csv("c.csv", index=False)
    line = "cfdr a.tsv b.tsv c.csv --annotations b.tsv hit -o out"
    assert "(--columns 3:...)" in run(line, 1)
    run(f"{line} --columns 3:p=odd")
    given, marks = {"b": traits.given, "c": other}, {"hit": np.arange(6000) % 3}
    result = bs.cfdr(traits.p, given=given, annotations=marks, folds=traits.CHR)
    np.testing.assert_allclose(results()["v_value"], result.v_value, rtol=1e-8)
    assert results()["hit_input"].tolist() == marks["hit"].tolist()
    assert page_text()[1]


def test_no_hits_and_no_positions(traits, run, plots):
    null = traits[["SNP", "CHR"]].assign(P=np.random.default_rng(0).uniform(0.01, 1, 6000))
    null.to_csv("a.tsv", sep="\t", index=False)
    traits[["SNP"]].assign(P=traits.given).to_csv("b.tsv", sep="\t", index=False)
    run(f"{CFDR} --fdr 0.001")
    assert results("loci.tsv").empty and page_text()[1]


def test_clumps_follow_their_definition():
    rng = np.random.default_rng(0)
    chrom, pos, evidence = rng.integers(1, 4, 400), rng.integers(1, 3000, 400), rng.random(400)
    variants = pd.DataFrame({"chrom": pd.Categorical(chrom), "pos": pd.array(pos)})
    hits, by_p = rng.random((2, 400)) < [[0.5], [0.1]]
    left, expected = hits.copy(), {}
    while left.any():
        lead = np.argmax(evidence * left)
        near = (chrom == chrom[lead]) & (abs(pos - pos[lead]) <= 100)
        own = pos[near & left]
        expected[lead] = [own.min(), own.max(), len(own), not by_p[near].any()]
        left &= ~near
    loci = _loci.clump(variants, evidence, hits, by_p, 100)
    assert list(zip(loci.index, loci.to_numpy().tolist(), strict=True)) == list(expected.items())


@pytest.mark.parametrize(
    "text", ["chr6:25,000,000-35,000,000", "6:25-35Mb", "06:25e3–35000kb", "hla"]
)
def test_regions_as_people_type_them(text):
    region = _loci.Region.parse(text)
    assert (region.chrom, region.start, region.end) == ("6", 25e6, 35e6)


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("de y.tsv sheet.tsv -o out", 2, "Say what to test"),
        ("de none.tsv sheet.tsv -o out", 2, "does not exist"),
        ("de y.tsv sheet.tsv --design '~ group + age' -o out", 1, "terms are: group, age"),
        ("de y.tsv sheet.tsv --compare grp a b -o out", 1, "no column 'grp'"),
        ("de y.tsv sheet.tsv --compare arm 4 1 -o out", 1, "1, 2, 3"),
        (f"{DE} --correlation 0.1", 1, "--correlation applies within blocks, so pass --block too"),
        (f"{DE} --time age --event arm", 2, "--compare does not apply"),
        (f"{DE} -o y.tsv", 1, "is a file"),
        (f"{CFDR} --exclude 6:25-35", 2, "no region"),
        (f"{CFDR} --exclude MCH", 1, "no chromosome"),
        ("cfdr a.tsv -o out", 2, "related trait"),
    ],
)
def test_errors_are_one_message(study, traits, run, line, code, words):
    assert words in run(line, code)
    assert not Path("out").exists()


def test_only_our_own_files_are_replaced(study, traits, run):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert "not from an earlier run" in run(CFDR, 1)
    Path("out/report.html").rename("out/results.parquet")
    run(CFDR)
    assert "is an input" in run("cfdr out/results.tsv.gz b.tsv -o out", 1)
    run(DE)
    assert set(contents()) == {"results.parquet", "results.tsv.gz", "report.html", "run.json"}
    assert contents()["results.parquet"] == b"mine"


def test_a_failed_swap_is_undone(study, run, monkeypatch):
    run(DE)
    before, replace, calls = contents(), Path.replace, iter(range(99))

    def failing(source, target):
        if next(calls) == 4:
            raise PermissionError(13, "In use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    assert "In use" in run(f"{DE} --trend", 1)
    assert contents() == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals and limits")
@pytest.mark.parametrize("fault", ["SIGINT", "SIGTERM", "full disk"])
def test_a_stopped_run_changes_nothing(traits, run, fault):
    run(f"{CFDR} --parquet")
    Path("out/notes.txt").write_text("mine")
    before = contents()
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (50_000, 50_000)); "
    setup = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); "
    program = [*PROGRAM[:2], (limit if fault == "full disk" else setup) + PROGRAM[2]]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*program, *CFDR.split()], **pipes) as child:
        if fault != "full disk":
            next(line for line in child.stderr if "Writing" in line)
            child.send_signal(signal.Signals[fault])
        told = child.stderr.read()
    assert child.returncode == {"SIGINT": 130, "SIGTERM": 143, "full disk": 1}[fault]
    assert re.search("No partial result|could not be written", told) and "Traceback" not in told
    assert contents() == before


def terminate():
    signal.raise_signal(signal.SIGTERM)


def terminate_in_a_finalizer():
    weakref.finalize(set(), terminate)


def terminate_in_an_import():
    try:
        terminate()
    except BaseException as error:
        raise ImportError("initialization failed") from error


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("owner", "name", "send"),
    [
        (Page, "html", terminate_in_a_finalizer),
        (Page, "html", terminate_in_an_import),
        (tempfile, "mkdtemp", terminate),
    ],
)
def test_a_signal_is_not_lost_where_python_cannot_raise_it(
    study, run, monkeypatch, owner, name, send
):
    run(DE)
    before = contents()
    original = getattr(owner, name)

    def signalled(*arguments, **options):
        send()
        return original(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, signalled)
        assert "Stopped" in run(f"{DE} --trend", 143)
    assert contents() == before
    run(DE)


def test_help_loads_no_heavy_library():
    code = "import sys; from borrowstat.cli import main; main(['de', '-h']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "--compare" in loaded
    assert not {"pandas", "scipy", "matplotlib", "pyarrow", "rich"} & set(loaded.split())


def test_the_commands_use_only_the_public_api():
    for path in (Path(bs.__file__).parent / "cli").glob("*.py"):
        assert not re.search(r"from \.\.|(borrowstat|bs)(\.\w+)*\._[a-z]", path.read_text("utf-8"))


def test_the_reference_lists_every_option():
    page = (ROOT / "docs" / "command-line.md").read_text("utf-8")
    sections = {part.split("\n")[0]: part for part in page.split("\n## ")}
    for name in ("de", "cfdr"):
        rows = re.findall(r"(?m)^\| (`-.*?) \| (.*)", sections[name] + sections["Both commands"])
        listed = {flag: text for flags, text in rows for flag in re.findall(r"--[\w-]+", flags)}
        options = [x for x in borrowstat.commands[name].params if isinstance(x, click.Option)]
        assert set(listed) == {option.opts[-1] for option in options}
        for option in options:
            has_default = type(option.default) in (int, float, str)
            for word in [*getattr(option.type, "choices", ()), *[option.default] * has_default]:
                assert str(word) in listed[option.opts[-1]]


def test_the_references_commands_run(run):
    page = (ROOT / "docs" / "command-line.md").read_text("utf-8").replace("\\\n", "")
    lines = re.findall(r"(?m)^borrowstat (.*)", page)
    assert len(lines) > 3
    for line in lines:
        run(line)
    assert json.loads(Path("demo/cfdr/run.json").read_text())["counts"]["loci_missed_by_p"] > 0


REAL = {
    "methylation/mvalues": ("~ Age", ""),
    "mouse/expression": ("~ strain", ""),
    "proteome/abundance": ("~ group", ""),
    "rnaseq/counts": ("~ group", "--values counts"),
}


@pytest.mark.parametrize("name", REAL)
def test_real_matrices(shared, run, name):
    matrix, (design, options) = shared / "data" / f"{name}.tsv.gz", REAL[name]
    run(f"de {matrix} {matrix.parent}/samples.tsv --design '{design}' {options} -o out")
    y = pd.read_csv(matrix, sep="\t", dtype={"feature_id": str}).set_index("feature_id")
    sheet = pd.read_csv(matrix.parent / "samples.tsv", sep="\t", index_col=0)
    y = bs.voom(y[bs.is_expressed(y, design, sheet)], design, sheet) if options else y
    table = fit(y, sheet, design).e_bayes().top_table(n=None)
    assert_same(results().sort_index(), table.sort_index())


def test_real_traits(shared, run):
    paths = [shared / "data" / "t1d_ra" / f"{name}.tsv.gz" for name in ("t1d", "ra")]
    run(f"cfdr {paths[0]} {paths[1]} -o out")
    x = bs.io.read_gwas_pair(*paths).variants
    result = bs.cfdr(x.neg_log10_p, given=x.neg_log10_given, folds=x.chrom, neg_log10=True)
    assert len(x) == 113_442
    np.testing.assert_allclose(results()["v_value"], result.v_value, rtol=1e-10)
