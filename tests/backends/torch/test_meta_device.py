"""What PyTorch's CPU device cannot show: that kernels neither mix devices nor wait for results.

The `meta` device has shapes and no data, so asking it for a value fails.
"""

import pytest

import dfgraph as tf
from tests.backends.torch.test_kernels import FAMILIES, UNRECORDED
from tests.ops import harness

WAITING_BY_DESIGN = {"CheckNumerics", "CheckNumericsV2"}


@pytest.fixture
def first_calls(everywhere, monkeypatch):
    """Run the op cases; return the spec, inputs and result of each device kernel's first call."""
    from dfgraph.backends.torch.table import KERNELS, Entry

    calls, build = {}, Entry.kernel

    def recording(entry, spec, device):
        kernel = build(entry, spec, device)

        def record(*inputs):
            result = kernel(*inputs)
            calls.setdefault(spec.signature.type, (spec, inputs, result))
            return result

        return kernel and record

    with monkeypatch.context() as patch:
        patch.setattr(Entry, "kernel", recording)
        for family in FAMILIES:
            for case in harness.cases_of(family):
                if not case.raises:
                    graph, feeds, runs = harness.build(tf, case)
                    if {op.type for op in graph.get_operations()} & KERNELS.keys() - calls.keys():
                        harness.run(tf, graph, feeds, runs)
        harness.run(tf, *harness.build(tf, UNRECORDED))
    return calls


def test_every_kernel_is_run_and_keeps_to_its_device(torch, first_calls):
    from torch.overrides import TorchFunctionMode

    from dfgraph.backends.torch.devices import Device
    from dfgraph.backends.torch.table import KERNELS
    from dfgraph.backends.torch.variables import DeviceStorage, storage_of

    meta = Device(0, torch.device("meta"))

    def without_data(value):
        storage = storage_of(value)
        if isinstance(storage, DeviceStorage):
            blank = DeviceStorage(storage, meta)
            blank.tensor()
            return blank
        return value.to("meta") if isinstance(value, torch.Tensor) else value

    def tensors(values):
        return [each for each in harness.flatten(values) if isinstance(each, torch.Tensor)]

    class OnlyMeta(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function not in (torch.Tensor.to, torch.Tensor.view):  # The steps of an upload.
                assert all(each.is_meta for each in tensors([args, kwargs])), (op_type, function)
            return function(*args, **kwargs or {})

    assert sorted(KERNELS.keys() - first_calls.keys()) == []
    for op_type, (spec, inputs, result) in first_calls.items():
        if op_type not in WAITING_BY_DESIGN:
            inputs = list(map(without_data, inputs))
            with OnlyMeta():
                found = KERNELS[op_type].kernel(spec, meta)(*inputs)
            expected = [("meta", each.shape) for each in tensors(result)]
            assert [(each.device.type, each.shape) for each in tensors(found)] == expected, op_type
