"""The peers for tables, at their defaults and on one core, behind the preparation that each needs."""

import logging
from collections.abc import Callable

from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.tables import Table


def _words_and_numbers(table: Table) -> tuple[list[str], list[str]]:
    numbers = list(table.X.select_dtypes("number"))
    return [name for name in table.X if name not in numbers], numbers


def _words_as_categories(table: Table, numbers_step: object) -> BaseEstimator:
    words, numbers = _words_and_numbers(table)
    as_categories = FunctionTransformer(lambda frame: frame.fillna("").astype(str).astype("category"))
    steps = (as_categories, words), (numbers_step, numbers)
    return make_column_transformer(*steps, verbose_feature_names_out=False).set_output(transform="pandas")


def realmlp(table: Table) -> BaseEstimator:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    kind = RealMLP_TD_Classifier if table.classes else RealMLP_TD_Regressor
    return make_pipeline(
        _words_as_categories(table, SimpleImputer()), kind(device="cpu", n_threads=1, random_state=0)
    )


def catboost(table: Table) -> BaseEstimator:
    from catboost import CatBoostClassifier, CatBoostRegressor

    class Flat(CatBoostClassifier if table.classes else CatBoostRegressor):
        def fit(self, X, y):
            return super().fit(X, y, cat_features=_words_and_numbers(table)[0])

        def predict(self, X):
            return super().predict(X).ravel()

    model = Flat(thread_count=1, random_seed=0, verbose=False, allow_writing_files=False)
    return make_pipeline(_words_as_categories(table, "passthrough"), model)


def sklearn_mlp(table: Table) -> BaseEstimator:
    words, numbers = _words_and_numbers(table)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), words),
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
    )
    if table.classes:
        return make_pipeline(columns, MLPClassifier(random_state=0))
    return make_pipeline(
        columns, TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
    )


TABLE_PEERS: dict[str, Callable[[Table], BaseEstimator]] = {
    peer.__name__: peer for peer in (realmlp, catboost, sklearn_mlp)
}
