import numpy as np
import pytest
import torch
from panels import QUICK

import fedcarbon
from fedcarbon.models.hybrid.network import AttentionLstm
from fedcarbon.training import devices

SMALL = QUICK | {"data": {"sites": 2, "days": 150}}


@pytest.mark.parametrize(
    ("wanted", "gpu", "weights", "chosen"),
    [
        ("auto", True, 30_000, "cpu"),
        ("auto", True, 3_000_000, "cuda"),
        ("auto", False, 3_000_000, "cpu"),
        ("cpu", True, 3_000_000, "cpu"),
        ("cuda", True, 30_000, "cuda"),
    ],
)
def test_auto_takes_a_gpu_only_for_a_large_network(monkeypatch, wanted, gpu, weights, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    with devices.using(wanted):
        assert devices.device(weights).type == chosen


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("workers", [1, 2])
def test_cuda_without_a_gpu_is_refused_and_leaves_nothing(tmp_path, workers):
    with pytest.raises(fedcarbon.UserError, match=r"^device=cuda, but PyTorch finds no GPU"):
        fedcarbon.run(**SMALL | {"workers": workers}, device="cuda", model="naive", output=tmp_path / "run")
    assert not any(tmp_path.iterdir())


def test_the_network_makes_no_tensor_on_the_cpu_when_it_is_elsewhere(monkeypatch):
    """PyTorch's `meta` device refuses to mix with the CPU, as a GPU does."""
    monkeypatch.setattr("fedcarbon.training.flat.device", lambda weights: torch.device("meta"))
    network = AttentionLstm(5, 3, 4)
    with network.using(network.initial_weights(np.random.default_rng(0))):
        encodings, _, states = network.encode(network.tensor(np.ones((1, 300, 5), np.float32)))
        outputs = network.decode(encodings, network.tensor(np.ones((1, 300, 2, 3), np.float32)))
        assert outputs.is_meta and network._shares(states[0]).is_meta


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu_within_rounding(tmp_path):
    cpu, gpu = (fedcarbon.run(**SMALL, device=name, output=tmp_path / name).backtest for name in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu["forecast"], cpu["forecast"], rtol=5e-3)
