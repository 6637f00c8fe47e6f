"""`AutoCluster` among scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import clustervet as cv

y = np.repeat([0, 1, 2], 100)
B = np.random.default_rng(0).normal(size=(300, 2)) + np.array([[0, 0], [8, 0], [0, 8]])[y]


@parametrize_with_checks([cv.AutoCluster()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_gives_selects_answer_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), cv.AutoCluster())
    assert (pipeline.fit_predict(B) == cv.select(B).labels).all()
    assert (pipeline[-1].n_clusters_, pipeline[-1].structure_) == (3, "separated")


def test_it_takes_text_columns_and_survives_pickling():
    frame = pd.DataFrame({"a": B[:, 0], "b": B[:, 1], "site": "north"})
    model = pickle.loads(pickle.dumps(cv.AutoCluster(k=2).fit(frame)))
    assert model.n_clusters_ == 2
    assert (model.predict(frame[["b", "a"]]) == model.labels_).all()
