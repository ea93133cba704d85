"""The peers that follow scikit-learn's interface, on pandas frames."""

import os
from importlib import import_module
from typing import ClassVar

import numpy as np
import polars as pl

from tests.benchmarks.speed.adapter import Adapter
from tests.benchmarks.speed.agreement import (
    CLOSE,
    COLUMN_ORDER,
    CONSTANT_PER_LEVEL,
    CORRELATED,
    RELABELLED,
    select_sample_indices,
)
from tests.benchmarks.speed.frame_peers import PLAIN_MEAN
from tests.benchmarks.speed.settings import OUT_OF_FOLD, RARE_FRACTION, REPLACEMENTS
from tests.reference.holdouts import hash_position


class PandasAdapter(Adapter):
    submodules: ClassVar = ()  # imported before timing starts
    # Encodings that are faster on Python strings than on Arrow text.
    uses_object_dtype: ClassVar = ()
    # Encodings whose training rows differ from new ones, or whose fit_transform saves a pass.
    uses_fit_transform: ClassVar = ()

    def convert_input(self, frame):
        for submodule in self.submodules:
            import_module(f"{self.package}.{submodule}")
        table = frame.select(self.keys).to_pandas()
        if self.case.setting_name in self.uses_object_dtype and frame[self.keys[0]].dtype == pl.String:
            table = table.astype(object)
        return table, frame[self.target].cast(pl.Float64).to_pandas() if self.target else None

    def create_encoder(self):
        return self.encoders[self.case.setting_name](self.library)

    def fit(self, rows):
        return self.create_encoder().fit(*rows)

    def transform(self, fitted, rows):
        return fitted.transform(rows[0])

    def fit_transform(self, rows):
        if self.case.setting_name in self.uses_fit_transform:
            return self.create_encoder().fit_transform(*rows)
        return super().fit_transform(rows)

    def sample_result(self, result):
        indices = select_sample_indices(result.shape[0])
        sample = result.iloc[indices].to_numpy() if hasattr(result, "iloc") else result[indices]
        sample = sample.toarray() if hasattr(sample, "toarray") else sample
        return result.shape[0], pl.DataFrame(
            [column.tolist() for column in sample.T], orient="col", strict=False
        )


class ScikitLearn(PandasAdapter):
    name = "scikit-learn"
    package = "sklearn"
    submodules = ("preprocessing", "impute", "feature_extraction", "model_selection")
    encoders: ClassVar = {
        "Target": lambda sk: sk.preprocessing.TargetEncoder(smooth=0.0, target_type="continuous"),
        "MEstimate": lambda sk: sk.preprocessing.TargetEncoder(smooth=1.0, target_type="continuous"),
        OUT_OF_FOLD: lambda sk: sk.preprocessing.TargetEncoder(smooth=5.0, target_type="continuous"),
        "Ordinal": lambda sk: sk.preprocessing.OrdinalEncoder(dtype=np.int32),
        "OneHot": lambda sk: sk.preprocessing.OneHotEncoder(sparse_output=False, dtype=np.int8),
        "Impute": lambda sk: sk.impute.SimpleImputer(strategy="most_frequent"),
        "Hash": lambda sk: sk.feature_extraction.FeatureHasher(8, input_type="string", alternate_sign=False),
    }
    differences: ClassVar = {"Hash": CONSTANT_PER_LEVEL}
    uses_object_dtype = tuple(encoders)
    uses_fit_transform = (OUT_OF_FOLD, "Ordinal", "OneHot")

    def convert_input(self, frame):
        table, target = super().convert_input(frame)
        if self.case.setting_name == OUT_OF_FOLD:
            # It gets the same folds as polars-catenc, so that the results must be equal.
            folds = hash_position(np.arange(frame.height), seed=0) % 5
            self.splits = list(self.library.model_selection.PredefinedSplit(folds).split())
        return table.to_numpy().tolist() if self.case.setting_name == "Hash" else table, target

    def create_encoder(self):
        encoder = super().create_encoder()
        return encoder.set_params(cv=self.splits) if self.case.setting_name == OUT_OF_FOLD else encoder


class CategoryEncoders(PandasAdapter):
    name = "category_encoders"
    package = "category_encoders"
    uses_object_dtype = ("Count", "Frequency", "Ordinal")
    encoders: ClassVar = {
        "Target": lambda ce: ce.TargetEncoder(**PLAIN_MEAN),
        "Ordinal": lambda ce: ce.OrdinalEncoder(),
        "Count": lambda ce: ce.CountEncoder(),
        "OneHot": lambda ce: ce.OneHotEncoder(),
        "Frequency": lambda ce: ce.CountEncoder(normalize=True),
        "Replace": lambda ce: ce.OrdinalEncoder(mapping=[{"col": "c0", "mapping": dict(REPLACEMENTS)}]),
        "MultiHot": lambda ce: ce.MultiHotEncoder(),
        "Thermometer": lambda ce: ce.RankHotEncoder(),
        "Binary": lambda ce: ce.BinaryEncoder(),
        "BaseN": lambda ce: ce.BaseNEncoder(base=4),
        "Gray": lambda ce: ce.GrayEncoder(),
        "Hash": lambda ce: ce.HashingEncoder(max_process=os.cpu_count()),
        "Sum": lambda ce: ce.SumEncoder(),
        "Helmert": lambda ce: ce.HelmertEncoder(),
        "BackwardDifference": lambda ce: ce.BackwardDifferenceEncoder(),
        "Polynomial": lambda ce: ce.PolynomialEncoder(),
        "MEstimate": lambda ce: ce.MEstimateEncoder(),
        "JamesStein": lambda ce: ce.JamesSteinEncoder(model="pooled"),
        "LeaveOneOut": lambda ce: ce.LeaveOneOutEncoder(),
        "CatBoost": lambda ce: ce.CatBoostEncoder(),
        "WOE": lambda ce: ce.WOEEncoder(),
        "Quantile": lambda ce: ce.QuantileEncoder(m=5),
        "GLMM": lambda ce: ce.GLMMEncoder(binomial_target=False),
    }
    differences: ClassVar = {
        "Ordinal": RELABELLED,
        "Gray": RELABELLED,
        "JamesStein": CORRELATED,
        **dict.fromkeys(["OneHot", "MultiHot", "Thermometer"], COLUMN_ORDER),
        **dict.fromkeys(["WOE", "CatBoost", "GLMM"], CLOSE),
    }
    uses_fit_transform = ("LeaveOneOut", "CatBoost")

    def create_encoder(self):
        return super().create_encoder().set_params(cols=self.keys)


class FeatureEngine(PandasAdapter):
    name = "feature-engine"
    package = "feature_engine"
    submodules = ("encoding", "imputation")
    encoders: ClassVar = {
        "Target": lambda fe: fe.encoding.MeanEncoder(missing_values="ignore"),
        "MEstimate": lambda fe: fe.encoding.MeanEncoder(missing_values="ignore", smoothing=1.0),
        "Ordinal": lambda fe: fe.encoding.OrdinalEncoder("arbitrary", missing_values="ignore"),
        "TargetRank": lambda fe: fe.encoding.OrdinalEncoder("ordered", missing_values="ignore"),
        "Count": lambda fe: fe.encoding.CountFrequencyEncoder("count", missing_values="ignore"),
        "Frequency": lambda fe: fe.encoding.CountFrequencyEncoder("frequency", missing_values="ignore"),
        "OneHot": lambda fe: fe.encoding.OneHotEncoder(),
        "RareLabel": lambda fe: fe.encoding.RareLabelEncoder(
            RARE_FRACTION, n_categories=0, replace_with="other", missing_values="ignore"
        ),
        "WOE": lambda fe: fe.encoding.WoEEncoder(fill_value=1e-9),
        "Similarity": lambda fe: fe.encoding.StringSimilarityEncoder(10, missing_values="raise"),
        "TargetBins": lambda fe: fe.encoding.DecisionTreeEncoder(
            "ordered", cv=2, scoring="roc_auc", param_grid={"max_leaf_nodes": [8]}, regression=False
        ),
        "Impute": lambda fe: fe.imputation.CategoricalImputer("frequent"),
    }
    differences: ClassVar = {
        "Ordinal": RELABELLED,
        "OneHot": COLUMN_ORDER,
        "WOE": CLOSE,
        "Similarity": CONSTANT_PER_LEVEL,
        "TargetRank": CORRELATED,
        "TargetBins": CORRELATED,
    }

    def create_encoder(self):
        return super().create_encoder().set_params(ignore_format=True)
