"""The survival analyses that R computed."""

import pandas as pd
import pytest

import borrowstat as bs
from expected import assert_close, load_case, named, read


@named("logrank")
def test_log_rank(shared, case):
    test = bs.log_rank(case["group"], read(shared / case["samples"]), time="time", event="event")
    ours = [test.chi2, test.df, test.p_value, *test.table.observed, *test.table.expected]
    assert_close(ours, pd.read_csv(shared / case["table"], sep="\t").iloc[0], relative=True)


@named("cox")
def test_cox(shared, case):
    y, expected = load_case(case, shared)
    y = pd.concat([y, read(shared / case["extra_features"])])
    options = {"time": "time", "event": "event", "adjust": "~ age + sex", "ties": case["ties"]}
    with pytest.warns(bs.BorrowstatWarning, match="1 of 102"):
        fit = bs.cox_fit(y, read(shared / case["samples"]), **options)
    tests = fit.statistics()
    ours = [fit.n_samples, fit.n_events, tests.estimate, tests.se, tests.z, tests.p_value]
    ours += [fit.log_likelihood, tests.lr_chi2, tests.lr_p_value, fit.status == "separated"]
    for values, name in zip(ours, expected, strict=True):
        assert_close(values, expected[name], 1e-6, relative=name.endswith("_p"), name=name)
