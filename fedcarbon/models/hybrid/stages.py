"""The hybrid's stages, and what a site may send in each. docs/model.md says what they are for."""

from dataclasses import replace

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.schema import ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.job import Task
from fedcarbon.models.estimators import boosting

CALENDAR, DYNAMICS, FEATURES, BLEND = "calendar", "dynamics", "features", "blend"
POOLED_TREES = boosting.stage_name(0)
TOTAL = ""  # the name of the component that is no part
LARGEST_VALUE = 10.0  # of a regression's inputs and target, in units of the target's root mean square
SHARED_ROWS = 1000  # a site's normal equations count as this many rows at most
LARGEST_EFFECT = 2.0  # of the calendar, on the log scale
LARGEST_CORRECTION = 3.0  # by the network or the trees, in expected errors
LARGEST_BLEND_SUM = 1e5
TREE_INPUTS = "tree inputs"  # a table with the trees' columns and no rows, which tells the server how many they are


def calendar(task: Task, privacy_share: float) -> Stage:
    """Calendar effects and the shape of the year, as a vector for each holiday calendar and component."""
    return Stage(CALENDAR, Schema(others=_bounded(task, (None,), LARGEST_EFFECT)), privacy_share=privacy_share)


def dynamics(task: Task, privacy_share: float) -> Stage:
    """The normal equations of each component's regressions, with a first axis for the leads that are fitted."""
    equations = {
        "equations": _bounded(task, (None, None, None), SHARED_ROWS * LARGEST_VALUE**2),
        "sites": replace(_bounded(task, (), 1), low=1, whole=True),
    }
    arrays = {f"{name}/{key}": spec for name in (TOTAL, *task.parts) for key, spec in equations.items()}
    return Stage(DYNAMICS, Schema(arrays), privacy_share=privacy_share)


def features(shares_trees: bool) -> Stage:
    """Local work: the statistical forecast, and the rows that the network and the trees learn from."""
    schema = Schema({TREE_INPUTS: ArraySpec((0, None), required=True)} if shares_trees else {})
    return Stage(FEATURES, schema, any_sites=False)


def shared_trees(task: Task, exchanges: int) -> list[Stage]:
    """The exchanges of boosting over all the sites."""
    return [
        boosting.BoostingStage(
            boosting.stage_name(number),
            number=number,
            proposers=boosting.in_turn(number, task.participants) if number < exchanges - 1 else (),
            inputs=_tree_inputs,
        )
        for number in range(exchanges)
    ]


def blend(task: Task) -> Stage:
    """The normal equations that weigh the three corrections, at near and at far leads."""
    return Stage(BLEND, Schema({"equations": _bounded(task, (2, 3, 4), LARGEST_BLEND_SUM)}))


def _bounded(task: Task, shape: tuple[int | None, ...], largest: float) -> ArraySpec:
    """For values within `largest` at each site. A lone participant holds all the sites, and sends their sum."""
    return ArraySpec(shape) if len(task.participants) == 1 else ArraySpec(shape, low=-largest, high=largest)


def _tree_inputs(results: Results) -> int:
    return results[FEATURES][TREE_INPUTS].shape[1]
