import re

import kgjax
from kgjax.display import report
from tests import planted

HISTORY = [{"seed": 0, "epoch": i, "loss": 1 / i, "valid_mrr": i / 9} for i in (1, 2, 3)]


def test_the_page_is_whole_by_itself_and_labels_stay_text():
    model = planted.variational()
    page = report.page(model, HISTORY)
    assert re.findall(r'src="(.{19})', page) == ["data:image/svg+xml;"] * 4
    assert f"{kgjax.evaluate(model)['filtered']['mrr']:.3f}" in page
    assert "&lt;b&gt;likes&lt;/b&gt; $x$" in page
    assert not re.search("<b>|<script|\x1b|href=|http:", page)


def test_a_model_with_no_held_out_triples_or_history_says_so():
    nothing = planted.data().train[:0]
    page = report.page(planted.calibrated(planted.bare(), valid=nothing, test=nothing))
    for sentence in ("without its history", "none is left to measure", "No probabilities"):
        assert sentence in page
