import pytest
from dfgraph.gpu import settings


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason='GPUs need PyTorch: pip install ".[gpu]"')


@pytest.fixture
def gpu(torch, monkeypatch):
    """There is a `/gpu:0`: a card, or else PyTorch's CPU device."""
    from tests.backends.torch.audit import EMULATED_GPUS

    monkeypatch.setattr(settings, "emulated_gpus", EMULATED_GPUS)


@pytest.fixture
def everywhere(gpu, monkeypatch):
    """Every node that can runs on `/gpu:0`, or its plan fails."""
    from tests.backends.torch.audit import audited

    monkeypatch.setattr(settings, "default_device", "/gpu:0")
    monkeypatch.setattr("dfgraph.backends.torch.lowering.lower", audited)


@pytest.fixture
def traffic(gpu, monkeypatch):
    """The shapes of all that is copied to a device ("up") and from one ("down"), in order."""
    from dfgraph.backends.torch.devices import Device, download

    copies, upload = [], Device.upload

    def up(device, array):
        copies.append(("up", array.shape))
        return upload(device, array)

    def down(tensor):
        copies.append(("down", tuple(tensor.shape)))
        return download(tensor)

    monkeypatch.setattr(Device, "upload", up)
    for module in ("lowering", "variables"):
        monkeypatch.setattr(f"dfgraph.backends.torch.{module}.download", down)
    return copies
