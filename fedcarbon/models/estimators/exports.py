"""From a library's fitted estimator to the formula that predicts the same."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fedcarbon.models.estimators.formulas import Formula, Kernel, Linear, Median, Neighbours, Trees
from fedcarbon.state import Array

Tree = tuple[Array, Array, Array, Array]  # by node: feature, threshold or leaf value, left child or -1, right child


class NotExportable(Exception):
    """No formula stands for this estimator, with these options."""


def exported(estimator: Any) -> Formula:
    """An estimator of one's own has a method `formula`. The others are known by name, so none has to be imported."""
    if hasattr(estimator, "formula"):
        return estimator.formula()
    for kind in type(estimator).__mro__:
        if export := _EXPORTS.get(kind.__name__):
            return export(estimator)
    raise NotExportable


def _joined(trees: Sequence[Tree], intercept: float = 0.0, single: bool = True) -> Trees:
    features, thresholds, left, right = (np.concatenate(arrays) for arrays in zip(*trees, strict=True))
    sizes = [len(tree[0]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.where(left[:, None] < 0, -1, np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None])
    return Trees(roots, features.astype(np.int32), thresholds, children.astype(np.int32), float(intercept), single)


def _tree(estimator: Any, weight: float = 1.0) -> Tree:
    tree = estimator.tree_
    thresholds = np.where(tree.children_left < 0, weight * tree.value[:, 0, 0], tree.threshold)
    return tree.feature, thresholds, tree.children_left, tree.children_right


def _forest(forest: Any) -> Trees:
    return _joined([_tree(tree, 1 / len(forest.estimators_)) for tree in forest.estimators_])


def _gradient_boosting(model: Any) -> Trees:
    start = 0.0 if model.init_ == "zero" else model.init_.constant_.item()
    return _joined([_tree(tree, model.learning_rate) for tree in model.estimators_[:, 0]], start)


def _adaboost(model: Any) -> Median:
    return Median(tuple(map(exported, model.estimators_)), model.estimator_weights_[: len(model.estimators_)])


def _histogram(model: Any) -> Trees:
    trees = []
    for (predictor,) in model._predictors:  # scikit-learn has no public way to these trees
        nodes = predictor.nodes
        thresholds = np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"])
        left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
        trees.append((nodes["feature_idx"], thresholds, left, nodes["right"].astype(int)))
    return _joined(trees, model._baseline_prediction.item(), single=False)


def _xgboost(model: Any) -> Trees:
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    if learner["gradient_booster"]["name"] != "gbtree":
        raise NotExportable
    trees = []
    for tree in learner["gradient_booster"]["model"]["trees"]:
        left, conditions = np.array(tree["left_children"]), np.array(tree["split_conditions"], np.float32)
        # XGBoost goes left only below the condition.
        thresholds = np.where(left < 0, conditions, np.nextafter(conditions, -np.inf)).astype(float)
        trees.append((np.array(tree["split_indices"]), thresholds, left, np.array(tree["right_children"])))
    return _joined(trees, float(learner["learner_model_param"]["base_score"].strip("[]")))


def _lightgbm(model: Any) -> Trees:
    trees = []
    for text in model.booster_.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
        lines = dict(line.split("=") for line in text.splitlines()[1:] if line)
        feature, threshold, value, *children = (
            np.array(lines[key].split(), float)
            for key in ("split_feature", "threshold", "leaf_value", "left_child", "right_child")
        )
        # The leaves are listed apart from the splits, and leaf i is written -1 - i.
        left, right = (np.where(child < 0, len(feature) - 1 - child, child) for child in children)
        none = np.full(len(value), -1)
        trees.append((np.r_[feature, none], np.r_[threshold, value], np.r_[left, none], np.r_[right, none]))
    return _joined(trees, single=False)


def _linear(model: Any) -> Linear:
    return Linear(np.ravel(model.coef_), np.asarray(model.intercept_).item())


def _svr(model: Any) -> Formula:
    if model.kernel == "linear":
        return _linear(model)
    return Kernel(model.support_vectors_, model.dual_coef_[0], float(model._gamma), model.intercept_.item())


def _neighbours(model: Any) -> Neighbours:
    return Neighbours(model._fit_X, model._y, model.n_neighbors, model.weights, model.p)


_EXPORTS: dict[str, Callable[[Any], Formula]] = {
    "LinearModel": _linear,
    "DecisionTreeRegressor": lambda tree: _joined([_tree(tree)]),
    "ForestRegressor": _forest,
    "GradientBoostingRegressor": _gradient_boosting,
    "AdaBoostRegressor": _adaboost,
    "HistGradientBoostingRegressor": _histogram,
    "XGBRegressor": _xgboost,
    "LGBMRegressor": _lightgbm,
    "SVR": _svr,
    "KNeighborsRegressor": _neighbours,
}
