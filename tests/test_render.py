"""Every result shows the same as text and as HTML, and every table becomes a dataframe."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import regression

import plskit

ODD = "<b>&x"
X, Y = regression(40, 3, 2)
FRAME = pd.DataFrame(X, [f"{ODD}{i}" for i in range(40)], [ODD, "b", "c"])
RESPONSES = pd.DataFrame(Y, FRAME.index, [f"{ODD}y", "z"])
CAL = plskit.calibrate(FRAME, RESPONSES, n_components=2, search={"scale": [False, True]})
CLF = plskit.classify(FRAME, np.where(Y[:, 0] > 0, ODD, "low"), n_components=2)
TABLES = [
    *(CAL, CAL.cv, CAL.search, CAL.model, CAL.decomposition, CAL.report(FRAME, RESPONSES)),
    *(CAL.assess(FRAME), CAL.outliers(), CAL.importance(), CAL.jackknife()),
    *(CLF, CLF.cv, CLF.model, CLF.report(), CLF.permutation_test(3)),
    plskit.distances(CAL),
    plskit.contributions(CAL),
    plskit.bootstrap(FRAME, RESPONSES, 2, n_resamples=5),
    plskit.properties.check(CAL.decomposition),
]
OTHERS = [plskit.summarize([(X, Y)]), plskit.properties.unit_projection(CAL.decomposition)]


def kind(result):
    return type(result).__name__


@pytest.mark.parametrize("result", TABLES + OTHERS, ids=kind)
def test_the_html_holds_the_words_of_the_text_and_no_label_as_markup(result):
    page = ElementTree.fromstring(result._repr_html_())
    tags = {element.tag for element in page.iter()}
    assert tags <= {"div", "table", "thead", "tbody", "tr", "th", "td"}
    assert " ".join(page.itertext()).split() == str(result).split() == repr(result).split()


@pytest.mark.parametrize("result", TABLES, ids=kind)
def test_every_table_becomes_a_dataframe(result):
    columns = result.to_dict()
    assert pd.DataFrame(columns).shape == pl.DataFrame(columns).shape
    assert len(pd.DataFrame(columns)) > 0


def test_a_long_table_shows_its_ends():
    lines = str(plskit.distances(CAL)).splitlines()
    assert [line.split()[0] for line in lines[10:13]] == [f"{ODD}9", "...", f"{ODD}30"]
