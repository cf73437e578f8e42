"""Slips, each beside the code of the error that a checker must report. This file is not run."""

import pandas as pd

import borrowstat as bs


def slips(y: pd.DataFrame, p: list[float], fit: bs.LinearFit) -> None:
    bs.lm_fitt(y, "~ g")  # error: attr-defined
    bs.io.read_studdy("y.csv")  # error: attr-defined
    bs.plot.volcano(y, fdrr=0.1)  # error: call-arg
    bs.plot.volcano(fit)  # error: arg-type
    bs.report.study_page(fit)  # error: arg-type
    bs.differential(y, clasic=True)  # error: call-arg
    bs.differential(y, values="raw")  # error: arg-type

    bs.p_adjust(p, "nonsense")  # error: call-overload
    bs.q_values(p, pi0="smooth")  # error: call-overload
    bs.normexp(y, method="exact")  # error: call-overload
    bs.log2(bs.voom(y, "~ g"))  # error: call-overload
    bs.tails.t_logsf(2, 10, log=True)  # error: call-overload
    bs.lm_fit(y, "~ g", values="raw")  # error: arg-type
    bs.anova(y, "~ g", ss_type=4)  # error: arg-type
    bs.voom(y, "~ g", library_sizes="rle")  # error: arg-type
    bs.cluster(y, of="genes")  # error: arg-type
    bs.cluster(y, distance="cosine")  # error: arg-type
    bs.plot.heatmap(y, linkage="wards")  # error: arg-type
    bs.cox_fit(y, time="t", event="e", ties="exact")  # error: arg-type
    bs.cox_fit(y, time="t", event="e", test="score")  # error: arg-type
    bs.fisher_test(y, alternative="two.sided")  # error: arg-type
    bs.io.read_study("y.csv", decimal=";")  # error: arg-type
    fit.e_bayes(estimator="mle")  # error: arg-type
    fit.e_bayes().top_table(adjust="benjamini")  # error: arg-type
    fit.e_bayes().top_table(names="R")  # error: arg-type
    fit.e_bayes().calls(strategy="nestedF")  # error: arg-type

    bs.lm_fit("y.csv", "~ g")  # error: arg-type
    bs.lm_fit(y, "~ g", "samples.csv")  # error: arg-type
    bs.lm_fit(fit, "~ g")  # error: arg-type
    bs.p_adjust(fit)  # error: call-overload
    fit.top_table()  # error: attr-defined
    bs.log2(p).head()  # error: attr-defined
    print(fit.e_bayes().statistics().pvalue)  # error: attr-defined
    print(fit.e_bayes().statistics(["a", "b"]).t)  # error: attr-defined
