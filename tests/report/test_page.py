"""A page shows small p-values, and keeps to its size."""

import numpy as np
import pandas as pd

from borrowstat.report import Page, probability


def test_probabilities_carry_into_the_next_power():
    assert [probability(x) for x in (0, 4, 399.0001, np.nan)] == ["1", "1.00e-4", "1.00e-399", ""]


def test_a_page_stays_under_5_mb():
    page = Page("<" * 10**6, "", notes=["<" * 10**5] * 100)
    page.section("Much")
    noise = np.random.default_rng(0).random((700, 700, 3))
    for _ in range(3):
        page.plot("noise", lambda ax: ax.imshow(noise, interpolation="none"))
    for _ in range(9):
        page.table("wide", pd.DataFrame("<" * 500, range(100), range(30)))
    html = page.html()
    assert 10**6 < len(html.encode()) < 5 * 10**6
    assert "Left out to keep the page small" in html
