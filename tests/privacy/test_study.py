import fedcarbon
from fedcarbon.experiments.benchmark.cells import cells
from fedcarbon.experiments.benchmark.record import position
from fedcarbon.experiments.benchmark.study import compose
from fedcarbon.experiments.benchmark.tasks import tasks_of


def test_the_study_varies_epsilon_for_each_kind_of_noise_and_shares_its_baselines(frame):
    study, given = compose({"experiment": "privacy", "cases": ["global", "global_site"], "seed": 0})
    server, site = ({cell.name: cell for cell in cells(study, task)} for task in tasks_of(study, given, frame))
    assert [position(case["epsilon_4"].settings, study.against) for case in (server, site)] == [4, 4]
    assert server["epsilon_4"].key != site["epsilon_4"].key
    assert all(server[name].key == site[name].key for name in ("open", "local", "centralized", "naive"))


def test_baselines_run_without_privacy_and_a_refused_strategy_says_why(frame, tmp_path):
    model = {"hidden": 4, "head": "none", "arima": False}
    options = {"privacy": "dp", "strategies": ["fedavg", "scaffold"], "rounds": 1, "horizon": 3, "model": model}
    board = fedcarbon.compare(frame, workers=1, output=tmp_path / "out", **options).leaderboard.set_index("name")
    assert board.mape.drop("scaffold").notna().all() and "needs more" in board.refusal["scaffold"]
