"""The fit of the scores: its generators, its recuts and its gradients."""

import numpy as np
import pandas as pd
import pytest

from clustervet.decision.scores import Scorer, activations
from training import fitting
from training.cases import GENERATORS, Case, cases, recut
from training.evidence import examine

R = np.random.default_rng


@pytest.mark.parametrize("kind", GENERATORS)
def test_a_generator_is_seeded_and_labels_every_row(kind):
    case = Case(kind, "0", "", 1)
    (X, labels), (again, _) = case.make(0), case.make(0)
    assert pd.DataFrame(X).equals(pd.DataFrame(again))
    assert len(labels) == len(X)
    generator, _, one_group_share = GENERATORS[kind]
    assert not one_group_share or set(generator(R(1), True)[1]) <= {0, 1}


def test_a_recut_keeps_labels_with_their_rows():
    labels = np.arange(600) % 4 + 1
    frame = pd.DataFrame(np.outer(labels, np.ones(6)))
    for seed in range(30):
        rows, references = recut(R(seed), frame, labels[:, None])
        assert len(set(zip(rows.iloc[:, 0], references[:, 0], strict=True))) == len(
            set(references[:, 0])
        )
        assert rows.iloc[:, 0].nunique() == len(set(references[:, 0]))


def test_a_table_and_its_parent_share_a_source(tmp_path):
    for name in ("whole", "part"):
        (tmp_path / f"{name}.csv").write_text("x,label0\n1,1\n")
    (tmp_path / "sources.csv").write_text("name,parent\nwhole,\npart,whole\n")
    assert {case.source for case in cases(tmp_path, 1) if case.path} == {"whole"}


def test_backward_slopes_are_finite_differences():
    rng = R(0)
    layers = [(rng.normal(size=shape), rng.normal(size=shape[1])) for shape in [(4, 5), (5, 2)]]
    X, slopes = rng.normal(size=(7, 4)), rng.normal(size=(7, 2))
    found, before = (
        fitting._backward(layers, activations(layers, X), slopes),
        activations(layers, X)[-1],
    )
    layers[0][0][2, 3] += 1e-6
    assert found[0][2, 3] == pytest.approx(
        ((activations(layers, X)[-1] - before) * slopes).sum() / 1e-6, rel=1e-3
    )


def test_a_small_fit_learns_and_survives_its_file(monkeypatch):
    monkeypatch.setattr(fitting, "STEPS", 120)
    examples = [examine(Case("mixtures", str(j), str(j), 1), 3) for j in range(10)]
    scorer = Scorer.from_dict(fitting.fit_scorer(examples, networks=1).to_dict())
    for example in examples:
        scores = scorer.score(example.evidence)
        assert (scores.one_group > 0.5) == example.is_one
        assert example.is_one or np.corrcoef(scores.agreement, example.agreement)[0, 1] > 0.7
