"""The stages of the Inception networks, as data. Checkpoints fix the names, slips and all."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    """A convolution, or without a depth a pooling. The name gives the kind and the window."""

    name: str
    depth: int | None = None
    stride: int = 1
    padding: str = "SAME"
    window: tuple[int, int] | None = None  # Where the name is wrong about it.

    @property
    def size(self) -> tuple[int, int]:
        return self.window or (int(self.name[-3]), int(self.name[-1]))


Branch = list[Step | list[Step]]
"""Steps in a row. Those of an inner list read the same input, and their outputs are joined."""
Stages = dict[str, Step | list[Branch]]


def _conv(name: str, depth: int) -> Step:
    return Step(f"Conv2d_{name}", depth)


def _halve(name: str, depth: int | None = None) -> Step:
    return Step(name, depth, stride=2, padding="VALID", window=(3, 3))


def _alone(*steps: Step) -> Stages:
    return {step.name: step for step in steps}


def _mixed_v1(*depths: int, third: str = "0b_3x3") -> list[Branch]:
    plain, narrow, wide, other_narrow, other_wide, pooled = depths
    return [
        [_conv("0a_1x1", plain)],
        [_conv("0a_1x1", narrow), _conv("0b_3x3", wide)],
        [_conv("0a_1x1", other_narrow), _conv(third, other_wide)],
        [Step("MaxPool_0a_3x3"), _conv("0b_1x1", pooled)],
    ]


V1: Stages = {
    **_alone(
        Step("Conv2d_1a_7x7", 64, stride=2),
        Step("MaxPool_2a_3x3", stride=2),
        _conv("2b_1x1", 64),
        _conv("2c_3x3", 192),
        Step("MaxPool_3a_3x3", stride=2),
    ),
    "Mixed_3b": _mixed_v1(64, 96, 128, 16, 32, 32),
    "Mixed_3c": _mixed_v1(128, 128, 192, 32, 96, 64),
    **_alone(Step("MaxPool_4a_3x3", stride=2)),
    "Mixed_4b": _mixed_v1(192, 96, 208, 16, 48, 64),
    "Mixed_4c": _mixed_v1(160, 112, 224, 24, 64, 64),
    "Mixed_4d": _mixed_v1(128, 128, 256, 24, 64, 64),
    "Mixed_4e": _mixed_v1(112, 144, 288, 32, 64, 64),
    "Mixed_4f": _mixed_v1(256, 160, 320, 32, 128, 128),
    **_alone(Step("MaxPool_5a_2x2", stride=2)),
    "Mixed_5b": _mixed_v1(256, 160, 320, 32, 128, 128, third="0a_3x3"),
    "Mixed_5c": _mixed_v1(384, 192, 384, 48, 128, 128),
}


def _averaged(depth: int) -> Branch:
    return [Step("AvgPool_0a_3x3"), _conv("0b_1x1", depth)]


def _mixed_5(pooled: int, narrow: str = "0a_1x1", wide: str = "Conv2d_0b_5x5") -> list[Branch]:
    return [
        [_conv("0a_1x1", 64)],
        [_conv(narrow, 48), Step(wide, 64)],
        [_conv("0a_1x1", 64), _conv("0b_3x3", 96), _conv("0c_3x3", 96)],
        _averaged(pooled),
    ]


def _factored(depth: int, *names: str) -> Branch:
    return [*(_conv(name, depth) for name in ("0a_1x1", *names[:-1])), _conv(names[-1], 192)]


def _mixed_6(depth: int) -> list[Branch]:
    return [
        [_conv("0a_1x1", 192)],
        _factored(depth, "0b_1x7", "0c_7x1"),
        _factored(depth, "0b_7x1", "0c_1x7", "0d_7x1", "0e_1x7"),
        _averaged(192),
    ]


def _mixed_7(tall: str) -> list[Branch]:
    return [
        [_conv("0a_1x1", 320)],
        [_conv("0a_1x1", 384), [_conv("0b_1x3", 384), _conv(tall, 384)]],
        [_conv("0a_1x1", 448), _conv("0b_3x3", 384), [_conv("0c_1x3", 384), _conv("0d_3x1", 384)]],
        _averaged(192),
    ]


V3: Stages = {
    **_alone(
        _halve("Conv2d_1a_3x3", 32),
        Step("Conv2d_2a_3x3", 32, padding="VALID"),
        _conv("2b_3x3", 64),
        _halve("MaxPool_3a_3x3"),
        _conv("3b_1x1", 80),
        Step("Conv2d_4a_3x3", 192, padding="VALID"),
        _halve("MaxPool_5a_3x3"),
    ),
    "Mixed_5b": _mixed_5(32),
    "Mixed_5c": _mixed_5(64, "0b_1x1", "Conv_1_0c_5x5"),
    "Mixed_5d": _mixed_5(64),
    "Mixed_6a": [
        [_halve("Conv2d_1a_1x1", 384)],
        [_conv("0a_1x1", 64), _conv("0b_3x3", 96), _halve("Conv2d_1a_1x1", 96)],
        [_halve("MaxPool_1a_3x3")],
    ],
    "Mixed_6b": _mixed_6(128),
    "Mixed_6c": _mixed_6(160),
    "Mixed_6d": _mixed_6(160),
    "Mixed_6e": _mixed_6(192),
    "Mixed_7a": [
        [_conv("0a_1x1", 192), _halve("Conv2d_1a_3x3", 320)],
        [*_factored(192, "0b_1x7", "0c_7x1"), _halve("Conv2d_1a_3x3", 192)],
        [_halve("MaxPool_1a_3x3")],
    ],
    "Mixed_7b": _mixed_7("0b_3x1"),
    "Mixed_7c": _mixed_7("0c_3x1"),
}
