import numpy as np

from experiments.benchmarks import hidden_facts
from tests import planted


def test_facts_are_hidden_with_their_mirror_images(tmp_path):
    pairs = np.random.RandomState(0).randint(100, size=(500, 2))
    lines = [f"p{a}\tknows\tp{b}\np{b}\tknows\tp{a}\n" for a, b in pairs]
    (tmp_path / "facts.tsv").write_text("".join(lines), encoding="utf-8")
    data, hidden = hidden_facts.hide(str(tmp_path / "facts.tsv"), 0.2, seed=0)
    kept = np.concatenate([data.train, data.valid, data.test])
    assert 0.19 < len(hidden) / (len(hidden) + len(kept)) < 0.21
    assert {x[::-1] for x in hidden} == set(hidden)
    assert not {(data.entities[h], "knows", data.entities[t]) for h, _, t in kept} & set(hidden)


def test_hidden_facts_judge_what_a_model_says():
    test = planted.data().test
    model = planted.calibrated(planted.bare(), test=test[::2])
    hidden = [(f"e{h:03}", f"r{r}", f"e{t:03}") for h, r, t in test[1::2]]
    found = hidden_facts.ranking(model, [*hidden, ("unknown", "r0", "e001")])
    assert found["hidden triples"] == len(hidden)
    assert abs(found["reported MRR"] - found["hidden MRR"]) < 0.1
    assert 0.8 < found["90% sets hold"] < 0.98
    first, *_, last = hidden_facts.suggestions(model, hidden, len(hidden) / 800)
    assert first["were hidden"] > last["were hidden"] and first["stated"] > last["stated"]
