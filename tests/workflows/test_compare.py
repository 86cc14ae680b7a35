import json

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge

from ranvier import MLPRegressor, assess, compare
from ranvier.workflows import comparison
from ranvier.workflows.baselines import KINDS

random = np.random.default_rng(0)
X, noise = random.uniform(-2, 2, size=(300, 2)), random.normal(size=300)


def by_name(result):
    return {model["name"]: model for model in result.models}


def test_a_simpler_model_is_named_only_where_it_is_as_good():
    network = MLPRegressor(hidden_layer_sizes=8, activation="tanh", solver="lm", alpha=0.1, max_iter=20)
    line, curve = (compare(network, X, y, cv=4) for y in (X[:, 0] + noise, X[:, 0] * X[:, 1] + noise / 50))
    assert "linear" in line.simpler_as_good
    assert "baseline" not in line.simpler_as_good
    assert curve.simpler_as_good == []
    scores = {name: model["scores"]["r2"] for name, model in by_name(curve).items()}
    assert (
        min(scores[name] for name in ("tree", "neighbours", "kernel", "boosted trees"))
        > 0.7
        > scores["linear"]
    )


def test_differences_are_paired():
    y = 3 * X[:, 0] + noise
    result = compare({"a": LinearRegression(), "b": Ridge(60)}, X, y, scoring="mae", baselines=False)
    a, b = (np.array([fold["scores"]["mae"] for fold in model["folds"]]) for model in result.models)
    gap = result.models[1]["differences"]["mae"]
    assert gap["difference"] == pytest.approx((b - a).mean())
    assert gap["standard_error"] == pytest.approx(np.sqrt((1 / 10 + 1 / 9) * (b - a).var(ddof=1)))
    assert result.scores == assess(LinearRegression(), X, y).scores


def test_a_raw_table_with_weights_and_a_model_that_fails(small, table):
    models = [small, type(small)(alpha=-1)]
    result = compare(models, table, "y", cv=2, sample_weight=1 + noise**2)
    found = by_name(result)
    assert [name for name, model in found.items() if not model["scores"]] == ["MLPClassifier 2"]
    assert "alpha must be" in " ".join(result.cautions)
    assert found["baseline"]["verdict"] == "worse"
    assert "ignores the weights" in found["neighbours"]["note"]
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_slow_baselines_are_cut_down_or_skipped_and_say_so(monkeypatch):
    kinds = {
        "kernel": KINDS["kernel"]._replace(most_rows=210),
        "tree": KINDS["tree"]._replace(most_values=99),
    }
    monkeypatch.setattr(comparison, "KINDS", kinds)
    found = by_name(compare(Ridge(), sparse.csr_array(X), X[:, 0], test_size=0.2))
    assert "a sample of 210 of the 240 rows" in found["kernel"]["note"]
    assert found["kernel"]["scores"]["r2"] > 0.9
    assert (found["tree"]["scores"], found["tree"]["note"][:7]) == (None, "skipped")


def test_several_labels(small):
    result = compare(small, X[:100], (X[:100] > 0).astype(int), test_size=0.3)
    assert min(model["scores"]["auc"] for model in result.models if model["name"] != "baseline") > 0.9
