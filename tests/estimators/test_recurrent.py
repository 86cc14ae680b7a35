"""The recurrent estimators: what they learn, the forms they take, streams, forecasts and files."""

import copy
import itertools
import json
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import cross_val_score
from typer.testing import CliRunner

from ranvier import (
    DataWarning,
    DivergenceError,
    InputError,
    RecurrentClassifier,
    RecurrentRegressor,
    export,
    load,
    plot,
    prune,
    save,
)
from ranvier.cli import app
from ranvier.demos.grammar import LANGUAGES, LONG, SHORT

QUICK = {"hidden_layer_sizes": 8, "max_iter": 3, "random_state": 0}
STEPS = np.random.default_rng(0).normal(size=(40, 6, 2))
SUMS = STEPS.cumsum(axis=1)
WAVE = np.sin(np.arange(600) * 0.4)
WORDS = ["", "ab", "a", "Ab b", "bba", "aAa "]


def breaks_tomita_3(text):
    odd_runs = "".join(symbol for symbol, run in itertools.groupby(text) if len(list(run)) % 2)
    return "10" in odd_runs


@pytest.mark.parametrize(
    ("name", "belongs", "texts"),
    [
        ("Tomita 1", lambda text: "0" not in text, ("01", 10)),
        ("Tomita 2", lambda text: text == "10" * (len(text) // 2), ("01", 10)),
        ("Tomita 3", lambda text: not breaks_tomita_3(text), ("01", 10)),
        ("Tomita 4", lambda text: "000" not in text, ("01", 10)),
        ("Reber", lambda text: re.fullmatch(r"B(TS*X|PT*VP)(XT*VP)*(S|XT*VV)E|BPT*VVE", text), ("TSXPV", 6)),
    ],
)
def test_a_grammar_is_learned_for_longer_strings(name, belongs, texts):
    language, random = LANGUAGES[name], np.random.default_rng(1)
    for length in range(texts[1] + 1):
        for symbols in itertools.product(texts[0], repeat=length):
            text = "".join(("B", *symbols, "E") if name == "Reber" else symbols)
            assert language.accepts(text) == bool(belongs(text))
    model = RecurrentClassifier(random_state=1).fit(*language.quiz(2000, SHORT, random))
    longer, wanted = language.quiz(500, LONG, random)
    assert 0.45 < wanted.mean() < 0.6
    assert model.score(longer, wanted) >= 0.99


@pytest.mark.parametrize("cell", ["gru", "elman"])
def test_a_flip_flop_holds_its_bit_far_longer_than_in_training(cell):
    pulses = np.random.default_rng(0).choice([0, 1, -1], (100, 30), p=[0.8, 0.1, 0.1])
    pulses[:, 0] = -1
    bits = pd.DataFrame(pulses).replace(0, np.nan).ffill(axis=1).to_numpy() > 0
    stream = RecurrentClassifier(cell=cell, max_iter=100, random_state=0).fit(pulses, bits).stream()
    for pulse in (-1, 1, -1):
        assert (stream.predict([pulse] + [0] * 500) == (pulse > 0)).all()


def test_a_filter_comes_close_to_kalmans():
    random, level = np.random.default_rng(0), np.zeros(6000)
    for step in range(1, level.size):
        level[step] = 0.95 * level[step - 1] + random.normal(0, 0.3)
    noisy, best, variance = level + random.normal(size=level.size), [0.0], 1.0
    for value in noisy:
        variance = 1 / (1 / (0.95**2 * variance + 0.09) + 1)
        best.append(0.95 * best[-1] + variance * (value - 0.95 * best[-1]))
    filtered = RecurrentRegressor(random_state=0).fit(noisy[:4000], level[:4000]).predict(noisy)
    assert np.mean((filtered - level)[4000:] ** 2) < 1.1 * np.mean((best[1:] - level)[4000:] ** 2)


def test_a_memory_outlasts_the_pieces_that_a_series_is_cut_into():
    pulses = np.zeros(4000)
    pulses[np.sort(np.random.default_rng(0).choice(4000, 120, replace=False))] = [1, -1] * 60
    model = RecurrentClassifier(bptt_steps=10, max_iter=60, random_state=0).fit(pulses, pulses.cumsum() > 0)
    assert model.bptt_steps_ == 10
    assert model.loss_curve_[-1] < 0.05  # Most pieces have no pulse, and could only guess from a fresh state.
    assert model.score(pulses, pulses.cumsum() > 0) > 0.99


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e6, 1e9), (1e-9, 0)])
def test_a_forecast_goes_on_in_the_units_of_the_series(factor, shift):
    series = WAVE * factor + shift
    model = RecurrentRegressor(max_iter=150, random_state=0).fit(series[:580])
    np.testing.assert_allclose(model.forecast(series[:580], 20), series[580:], rtol=0, atol=0.15 * factor)
    assert model.score(series) > 0.99


def test_a_forecast_is_prediction_fed_back():
    frame = pd.DataFrame({"a": WAVE[:100], "b": 9 * WAVE[3:103]})
    model, grown = RecurrentRegressor(**QUICK).fit(frame), frame
    for _ in range(4):
        grown = pd.concat([grown, pd.DataFrame(model.predict(grown)[-1:], columns=["a", "b"])])
    np.testing.assert_allclose(model.forecast(frame[["b", "a"]], 4), grown[-4:], atol=1e-4)
    both = model.forecast([frame[:7], frame], 4)
    np.testing.assert_allclose(both, [model.forecast(frame[:7], 4), grown[-4:]], atol=1e-4)


def test_a_model_of_windows_forecasts_from_a_sliding_one():
    windows = np.lib.stride_tricks.sliding_window_view(WAVE[:-1], 8)
    model, grown = RecurrentRegressor(**QUICK).fit(windows, WAVE[8:]), list(WAVE)
    for _ in range(12):
        grown += model.predict([grown[-8:]]).tolist()
    np.testing.assert_allclose(model.forecast(WAVE, 12), grown[-12:], atol=1e-5)


@pytest.mark.parametrize("cycle", [list("aab"), ["to", "to", "fro"], [7, 7, -1]])
def test_symbols_are_continued(cycle):
    model = RecurrentClassifier(max_iter=60, random_state=0).fit([cycle * 60])
    assert model.forecast([cycle * 2], 4).tolist() == [(cycle * 2)[:4]]


@pytest.mark.parametrize(
    ("X", "y", "shape"),
    [
        (STEPS, SUMS[:, -1, 0], (40,)),
        (STEPS, SUMS[:, -1], (40, 2)),
        (STEPS, SUMS[:, :, 0], (40, 6)),
        (STEPS, SUMS, (40, 6, 2)),
        (STEPS, None, (40, 6, 2)),
        (STEPS[:, :, 0], SUMS[:, :, 0], (40, 6)),
        (STEPS[:, :, :1], SUMS[:, :, :1], (40, 6)),
        (STEPS[:1], SUMS[:1], (1, 6, 2)),
        (STEPS[:1], SUMS[:1, -1, 0], (1,)),
        (WAVE, None, (600,)),
        (WAVE[:, None], WAVE[:, None], (600,)),
        (pl.Series(WAVE), pd.Series(WAVE), (600,)),
        (WAVE.tolist(), np.c_[WAVE, WAVE], (600, 2)),
        (pl.DataFrame(STEPS[0]), SUMS[0, :, 0], (6,)),
    ],
)
def test_answers_come_in_the_shape_of_the_sequences(X, y, shape):
    assert RecurrentRegressor(**QUICK).fit(X, y).predict(X).shape == shape


def test_every_form_of_the_same_sequences_gives_the_same_model():
    frozen = STEPS.copy()
    frozen.flags.writeable = False
    forms = [
        frozen,
        np.asfortranarray(STEPS),
        STEPS.tolist(),
        list(STEPS),
        pd.Series(list(STEPS)),
        STEPS.astype(object),
    ]
    forms += [
        [library.DataFrame({"a": each[:, 0], "b": each[:, 1]}) for each in STEPS] for library in (pd, pl)
    ]
    expected = RecurrentRegressor(**QUICK).fit(STEPS, SUMS).predict(STEPS)
    for form in forms:
        np.testing.assert_array_equal(
            RecurrentRegressor(**QUICK).fit(form, list(SUMS)).predict(form), expected
        )


def test_unequal_sequences_are_answered_as_each_alone():
    X = [each[:length] for each, length in zip(STEPS, itertools.cycle([3, 0, 6, 1]), strict=False)]
    model = RecurrentRegressor((5, 4), max_iter=2).fit(X, [each.cumsum(axis=0)[:, 0] for each in X])
    for each, answers in zip(X, model.predict(X), strict=True):
        assert answers.shape == (len(each),)
        np.testing.assert_array_equal(answers, model.predict([each])[0])


def test_case_spaces_and_the_empty_string_count():
    model = RecurrentClassifier(random_state=0).fit(texts := ["", " ", "a", "A", "a ", "é😀"], range(6))
    assert (model.symbols_, model.predict(texts).tolist()) == ([" ", "A", "a", "é", "😀"], [0, 1, 2, 3, 4, 5])
    with pytest.warns(DataWarning, match=r"1 of 2 steps have symbols not seen in training: 'z'"):
        assert model.predict("az").shape == (1,)


def test_whole_numbers_and_many_words_can_be_symbols():
    numbers = np.random.default_rng(0).integers(200, size=(600, 5))
    for X, symbols in [(numbers, True), (np.strings.add("w", numbers.astype(str)).tolist(), "auto")]:
        model = RecurrentClassifier(symbols=symbols, max_iter=20, random_state=0).fit(X, numbers % 2)
        assert (len(model.symbols_), model.score(X, numbers % 2)) == (200, 1)


def test_frames_may_have_categories_and_blanks():
    random = np.random.default_rng(0)
    frames = [
        pd.DataFrame({"size": [1, 2, 3], "colour": random.choice(["red", "blue"], 3)}) for _ in range(60)
    ]
    frames[1] = frames[1].assign(size=[0.5, np.nan, 2])[["colour", "size"]]
    y = [frame.colour[0] for frame in frames]
    model = RecurrentClassifier(per_step=False, max_iter=60, random_state=0).fit(frames, y)
    assert model.input_names_ == ["size", "colour=blue", "colour=red", "size is blank"]
    assert model.predict(frames).tolist() == y


def test_text_can_label_each_step():
    model = RecurrentClassifier(max_iter=200, random_state=0).fit(
        WORDS, tags := [word.upper() for word in WORDS]
    )
    assert ["".join(each) for each in model.predict(WORDS)] == tags
    for shares, logarithms in zip(model.predict_proba(WORDS), model.predict_log_proba(WORDS), strict=True):
        np.testing.assert_allclose(shares.sum(axis=1), 1)
        np.testing.assert_allclose(np.exp(logarithms), shares)


@pytest.mark.parametrize("blank", [None, np.nan])
def test_a_blank_among_text_labels_is_no_class(blank):
    model = RecurrentClassifier(**QUICK).fit(["ab", "a", "b"], [["x", blank], ["y"], [blank]])
    assert model.classes_.tolist() == ["x", "y"]


def test_blank_answers_and_zero_weights_teach_nothing():
    is_blank = np.random.default_rng(0).random((40, 6)) < 0.3
    blanked = RecurrentRegressor(**QUICK).fit(STEPS, np.where(is_blank, np.nan, SUMS[:, :, 0]))
    weighed = RecurrentRegressor(**QUICK).fit(STEPS, np.where(is_blank, 1e9, SUMS[:, :, 0]), 3.0 * ~is_blank)
    np.testing.assert_allclose(blanked.predict(STEPS), weighed.predict(STEPS), atol=1e-5)
    expected = r2_score(SUMS[:, :, 0][~is_blank], blanked.predict(STEPS)[~is_blank])
    assert blanked.score(STEPS, np.where(is_blank, np.nan, SUMS[:, :, 0])) == pytest.approx(expected)


@pytest.mark.parametrize("settings", [{"class_weight": {"x": 3}}, {"sample_weight": [3, 1] * 10}])
def test_weights_shift_the_probabilities(settings):
    model = RecurrentClassifier(class_weight=settings.get("class_weight"), state_noise=0, random_state=0)
    model.fit(["aa"] * 20, ["x", "y"] * 10, settings.get("sample_weight"))
    assert model.predict_proba("aa")[0, 0] == pytest.approx(0.75, abs=0.02)


def test_several_labels_a_step():
    model = RecurrentClassifier(max_iter=60, random_state=0).fit(STEPS, STEPS > 0)
    assert (
        model.score(STEPS, STEPS > 0)
        == accuracy_score((STEPS > 0).reshape(-1, 2), model.predict(STEPS).reshape(-1, 2))
        > 0.9
    )


def test_validation_sequences_choose_the_weights():
    model = RecurrentRegressor(max_iter=30, random_state=0).fit(
        STEPS[:30], SUMS[:30], X_val=STEPS[30:], y_val=SUMS[30:]
    )
    best = np.argmin(model.validation_loss_curve_)
    assert model.validation_scores_[best] == pytest.approx(model.score(STEPS[30:], SUMS[30:]), abs=1e-5)
    assert model.validation_loss_curve_[best] == pytest.approx(
        np.sum((model.predict(STEPS[30:]) - SUMS[30:]) ** 2) / 2 / 60, rel=0.2
    )


@pytest.mark.parametrize(("length", "networks"), [(10, 1), (300, 5), (1500, 1)])
def test_the_end_of_a_series_is_learned_and_few_answers_get_several_networks(length, networks):
    text = "ab" * (length * 2 // 5) + "c" * (length // 5)
    model = RecurrentClassifier(random_state=0, max_iter=40).fit(text)
    assert (model.n_networks_, model.forecast(text, 1).item()) == (networks, "c")
    assert (model.validation_loss_curve_ is None) == (length == 10)


@pytest.mark.parametrize("per_step", [False, True])
def test_a_stream_answers_as_if_given_everything_so_far(per_step):
    model = RecurrentRegressor((5, 3), n_networks=2, max_iter=2).fit(STEPS, SUMS if per_step else SUMS[:, -1])
    stream, before = model.stream(), model.predict(STEPS)
    for first, end in [(0, 1), (1, 4), (4, 6)]:
        expected = before[:, first:end] if per_step else model.predict(STEPS[:, :end])
        np.testing.assert_array_equal(stream.predict(STEPS[:, first:end]), expected)
        stream = pickle.loads(pickle.dumps(stream))
    state = stream.state.copy()
    assert state.shape == (40, 16)
    with pytest.raises(InputError, match=r"call reset\(\)"):
        stream.predict(STEPS[:3])
    np.testing.assert_array_equal(stream.state, state)
    stream.reset()
    for step in STEPS[0]:
        last = stream.predict(step)
    np.testing.assert_array_equal(last[0], before[0, -1] if per_step else before[0])
    np.testing.assert_array_equal(model.predict(STEPS), before)


@pytest.mark.parametrize("networks", [1, 3])
def test_threads_change_nothing(networks):
    X = np.random.default_rng(0).normal(size=(400, 30, 3))
    one, several = (
        RecurrentClassifier(n_networks=networks, max_iter=2, random_state=0, n_jobs=n).fit(X, X[:, 0, 0] > 0)
        for n in (1, -1)
    )
    np.testing.assert_array_equal(one.predict_proba(X), several.predict_proba(X))


def test_copies_and_files_answer_alike(tmp_path):
    model = RecurrentClassifier(**QUICK).fit(WORDS, [0, 1] * 3).set_threshold(0.3)
    save(model, tmp_path / "words.rnv")
    for other in (
        load(tmp_path / "words.rnv"),
        copy.deepcopy(model),
        clone(model).fit(WORDS, [0, 1] * 3).set_threshold(0.3),
    ):
        assert (other.get_params(), other.symbols_) == (model.get_params(), model.symbols_)
        np.testing.assert_array_equal(other.predict_proba(WORDS), model.predict_proba(WORDS))
        np.testing.assert_array_equal(other.predict(WORDS), model.predict(WORDS))


def test_scikit_learn_can_cross_validate_it():
    texts, belongs = LANGUAGES["Tomita 1"].quiz(200, SHORT, np.random.default_rng(0))
    assert (
        cross_val_score(
            RecurrentClassifier(max_iter=30, random_state=0), texts, belongs, cv=2, scoring="roc_auc"
        ).min()
        > 0.99
    )


def test_the_command_line_describes_it_and_refuses_to_run_it(tmp_path):
    save(
        RecurrentClassifier((4, 3), "elman", max_iter=1).fit(WORDS, [0, 1] * 3),
        path := str(tmp_path / "m.rnv"),
    )
    shown = " ".join(CliRunner().invoke(app, ["show", path], catch_exceptions=False).stdout.split())
    assert "4 in -> 4 recurrent elman -> 3 recurrent elman -> 1 logistic, with 64 weights" in shown
    assert "after the last step of a sequence. The longest in training had 4 steps" in shown
    assert json.loads(CliRunner().invoke(app, ["show", path, "--json"]).stdout)["sequences"]["longest"] == 4
    save(RecurrentRegressor(**QUICK).fit(WAVE), several := str(tmp_path / "several.rnv"))
    shown = " ".join(CliRunner().invoke(app, ["show", several], catch_exceptions=False).stdout.split())
    assert "answers at each step" in shown
    assert "gru 8 5 1.000" in shown
    (table := tmp_path / "new.csv").write_text("symbol\na\nb\n")
    for words in (
        ["predict", path, str(table)],
        ["export", path],
        ["prune", path, str(table), "-o", str(tmp_path / "small.rnv")],
    ):
        refused = CliRunner().invoke(app, words)
        assert (refused.exit_code, "this one is recurrent" in " ".join(refused.stderr.split())) == (2, True)
    for use in (
        lambda model: export(model, tmp_path / "net.h"),
        lambda model: prune(model, WORDS, [0, 1] * 3),
        plot.network,
    ):
        with pytest.raises(InputError, match="takes feed-forward models only"):
            use(load(path))


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({"cell": "lstm"}, WAVE, None, "cell must be one of 'elman', 'gru'"),
        ({"hidden_layer_sizes": ()}, WAVE, None, "at least one layer"),
        ({"hidden_layer_sizes": 10**6}, WAVE, None, "at most 500,000,000 weights"),
        ({"per_step": False}, WAVE, None, "y must be given"),
        ({"symbols": True}, WAVE, WAVE, "text or whole numbers, but one is 0.389"),
        ({"symbols": True}, STEPS, SUMS, "one symbol, but these have 2 columns"),
        ({"early_stopping": True}, [1, 2], None, "too little to hold any out"),
        ({"per_step": True}, [[1, 2], [3]], [[1, 2], [3, 4]], "Sequence 2 has 1 steps in X, but 2 in y"),
        ({}, [[1, 2], [3]], [[1, 2], [3, 4, 5]], "Sequence 2 has 1 steps in X, but 3 in y"),
        ({}, WAVE, WAVE[1:], "600 steps in 1 sequence"),
        ({}, STEPS, SUMS[1:, 0, 0], "40 sequences"),
        ({}, [], [], "at least one sequence"),
        ({}, [[1, 2], []], [1, 2], "Sequence 2 is empty"),
        ({}, [1.0], None, "two steps or more"),
        ({}, [[1, 2], ["a"]], [1, 2], "some have 1 of numbers and some 1 of text"),
        ({}, [STEPS[0], STEPS[0, :, :1]], [1, 2], "some have 1 of numbers and some 2 of numbers"),
        ({}, [[[1, 2], [3]]], [1], "same number of values"),
        ({}, STEPS[None], [1], "at most three axes"),
        ({}, sparse.eye(3), [1, 2, 3], "Got a dia_matrix"),
        ({}, iter(WAVE), None, "Got a iterator"),
        ({}, [1, np.inf, 2], [1, 2, 3], "infinity"),
        ({}, WAVE, WAVE * np.nan, "every answer is blank"),
        ({}, "abc", None, "use a classifier"),
        ({}, ["01", "10"], ["11", "00"], "Set per_step=True if"),
    ],
)
def test_bad_training_input_is_named(settings, X, y, message):
    with pytest.raises(InputError, match=message):
        RecurrentRegressor(**settings).fit(X, y)


def test_bad_use_of_a_model_is_named():
    with pytest.raises(NotFittedError):
        RecurrentRegressor().forecast(WAVE, 1)
    model = RecurrentRegressor(**QUICK).fit(STEPS)
    for call, message in [
        (lambda: model.predict(np.ones((3, 4, 5))), "5 features"),
        (lambda: model.predict("abc"), "takes numbers"),
        (lambda: model.forecast(STEPS, 0), "steps must be a whole number above 0"),
        (lambda: model.forecast(STEPS, 10**9), "at most 1,000,000 steps"),
        (lambda: model.forecast([STEPS[0, :0]], 1), "a series is empty"),
        (lambda: model.stream().predict_proba(STEPS), "need a classifier"),
        (lambda: model.fit(STEPS, SUMS[:, :, 0]).forecast(STEPS, 1), "not like its steps"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_a_huge_rate_is_reported_as_divergence():
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(DivergenceError, match="Lower the learning rate"),
    ):
        RecurrentRegressor(learning_rate_init=1e6, max_iter=5, random_state=0).fit(WAVE)


def test_copies_of_a_sequence_are_held_out_together():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 4, 6)), random.permutation(np.arange(60) % 2)
    X, y = np.tile(X, (6, 1, 1)), np.tile(y, 6)
    model = RecurrentClassifier(n_networks=1, max_iter=15, early_stopping=True, random_state=0).fit(X, y)
    assert model.loss_curve_[-1] < 0.1  # It knows the labels by heart, which tells nothing of others.
    assert model.validation_scores_[-1] < 0.85


def test_a_few_sequences_are_all_learned_however_often_they_are_repeated():
    texts, labels = ["abcabcabca", "cbacbacbac", "aabbccaabb", "ccbbaaccbb"], [0, 1, 0, 1]
    model = RecurrentClassifier(8, max_iter=25, n_networks=1, random_state=0).fit(texts * 50, labels * 50)
    assert model.predict(texts).tolist() == labels
