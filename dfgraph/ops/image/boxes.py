"""Drawing bounding boxes, and picking random crops that cover them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    dtypes,
    name_scope,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.random.samplers import Sampler
from dfgraph.ops.random.seeds import Reserve, Seeded
from dfgraph_proto.limits import limits

_COLORS = np.array(
    [
        [1, 1, 0, 1],  # Yellow
        [0, 0, 1, 1],  # Blue
        [1, 0, 0, 1],  # Red
        [0, 1, 0, 1],  # Lime
        [0.5, 0, 0.5, 1],  # Purple
        [0.5, 0.5, 0, 1],  # Olive
        [0.5, 0, 0, 1],  # Maroon
        [0, 0, 0.5, 1],  # Navy
        [0, 1, 1, 1],  # Aqua
        [1, 0, 1, 1],  # Fuchsia
    ]
)
_DRAWS_PER_ATTEMPT = 4


def _outline(image: Array, box: Sequence[int], color: Array) -> None:
    """Paint those sides of a box that lie within the image."""
    top, left, bottom, right = box
    if top > bottom or left > right or min(bottom, right) < 0:
        return
    rows, columns = slice(max(top, 0), bottom + 1), slice(max(left, 0), right + 1)
    image[[y for y in (top, bottom) if 0 <= y < image.shape[0]], columns] = color
    image[rows, [x for x in (left, right) if 0 <= x < image.shape[1]]] = color


@op("DrawBoundingBoxes", inputs="images:T boxes:float32", outputs="output:T")
class DrawBoundingBoxes(Op):
    T: DType = one_of(dtypes.FLOAT, dtypes.float32)

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, images: Tensor, boxes: Tensor, *_: Tensor) -> Dims:
        dims.merge(boxes.dims, (None, None, 4))
        return dims.with_rank(images.dims, 4, "images")

    def kernel(self) -> Kernel:
        def draw(images: Array, boxes: Array, colors: Array | None = None) -> Array:
            dims.with_rank(images.shape, 4, "images")
            batch, height, width, channels = images.shape
            dims.merge(boxes.shape, (batch, None, 4))
            if channels not in (1, 3, 4):
                raise ValueError(f"images must have 1, 3 or 4 channels, got {channels}")
            if colors is None or not colors.size:
                colors = np.ones((1, 1)) if channels == 1 else _COLORS
            if colors.ndim != 2 or colors.shape[1] < channels:
                raise ValueError(f"colors must be rows of {channels}, got {list(colors.shape)}")
            corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
            result = images.copy()
            for image, own in zip(result, corners.tolist(), strict=True):
                for index, box in enumerate(own):
                    _outline(image, box, colors[index % len(colors), :channels])
            return result

        return draw


@op("DrawBoundingBoxesV2", inputs="images:T boxes:float32 colors:float32", outputs="output:T")
class DrawBoundingBoxesV2(DrawBoundingBoxes):
    pass


class Distorting(Seeded):
    """Tries random crops until one covers enough of some box, and else takes the whole image."""

    T: DType = one_of(dtypes.INTEGER)
    aspect_ratio_range: tuple[float, ...] = (0.75, 1.33)
    area_range: tuple[float, ...] = (0.05, 1.0)
    max_attempts: int = 100
    use_image_if_no_bounding_boxes: bool = False

    def infer_shape(self, image_size: Tensor, bounding_boxes: Tensor, *_: Tensor) -> list[Dims]:
        dims.merge(image_size.dims, (3,))
        dims.merge(bounding_boxes.dims, (None, None, 4))
        return [(3,), (3,), (1, 1, 4)]

    def _check(self, image_size: Array, boxes: Array, coverage: Any) -> None:
        ratios, areas = self.aspect_ratio_range, self.area_range
        if len(ratios) != 2 or min(ratios) <= 0:
            raise ValueError(f"aspect_ratio_range must be two positive numbers, got {ratios}")
        if len(areas) != 2 or min(areas) <= 0 or max(areas) > 1:
            raise ValueError(f"area_range must be two numbers in (0, 1], got {areas}")
        if self.max_attempts < 1 or coverage < 0:
            raise ValueError("max_attempts must be positive, and min_object_covered not negative")
        limits.check("tensor_bytes", 4 * _DRAWS_PER_ATTEMPT * self.max_attempts, "max_attempts")
        if image_size.shape != (3,) or image_size[:2].min() < 1:
            raise ValueError(f"image_size must be an image's shape, got {image_size.tolist()}")
        if not boxes.size and not self.use_image_if_no_bounding_boxes:
            raise ValueError("there are no bounding boxes: set use_image_if_no_bounding_boxes")
        if boxes.size and (boxes.shape[-1:] != (4,) or boxes.min() < 0 or boxes.max() > 1):
            raise ValueError("bounding boxes must be rows of four numbers in [0, 1]")

    def sample(self, reserve: Reserve, image_size: Array, boxes: Array, coverage: Any) -> Any:
        self._check(image_size, boxes, coverage)
        height, width = image_size[:2].tolist()
        whole, scale = np.array([0, 0, height, width]), np.array([height, width] * 2, np.float32)
        objects = (boxes.reshape(-1, 4) * scale).astype(np.int64) if boxes.size else whole[None]
        attempts = self._attempts(reserve(self.max_attempts), height, width)
        crop = next((each for each in attempts if _covers(each, objects, coverage)), whole)
        begin, size = np.array([[*crop[:2], 0], [*crop[2:] - crop[:2], -1]]).astype(self.T.numpy)
        return begin, size, (crop.astype(np.float32) / scale).reshape(1, 1, 4)

    def _attempts(self, sampler: Sampler, height: int, width: int) -> Iterator[Array]:
        """Yield crops as `[top, left, bottom, right]`, using draws in TensorFlow's order."""
        words = iter(sampler.words(_DRAWS_PER_ATTEMPT * self.max_attempts).tolist())
        least, most = np.array(self.area_range, np.float32) * width * height
        narrowest, widest = np.array(self.aspect_ratio_range, np.float32)
        for _ in range(self.max_attempts):
            ratio = narrowest + next(words) % (1 << 23) / (1 << 23) * (widest - narrowest)
            rows, tallest = (round(np.sqrt(area / ratio)) for area in (least, most))
            if round(tallest * ratio) > width:
                tallest = int((width + 0.5) / ratio)
                tallest -= round(tallest * ratio) > width
            tallest = min(tallest, height)
            rows = rows + next(words) % (tallest - rows + 1) if rows < tallest else tallest
            rows += bool(rows * round(rows * ratio) < least)
            rows -= bool(rows * round(rows * ratio) > most)
            columns = round(rows * ratio)
            if least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width:
                top = next(words) % (height - rows) if rows < height else 0
                left = next(words) % (width - columns) if columns < width else 0
                yield np.array([top, left, top + rows, left + columns])


def _covers(crop: Array, objects: Array, fraction: Any) -> bool:
    areas = (objects[:, 2:] - objects[:, :2]).prod(1)
    sides = np.minimum(objects[:, 2:], crop[2:]) - np.maximum(objects[:, :2], crop[:2])
    covered = (sides.clip(0).prod(1) / areas).astype(np.float32)
    return bool(((areas >= 1) & (covered >= fraction)).any())


_CROP = "begin:T size:T bboxes:float32"


@op("SampleDistortedBoundingBox", inputs="image_size:T bounding_boxes:float32", outputs=_CROP)
class SampleDistortedBoundingBox(Distorting):
    min_object_covered: float = 0.1

    def drawing(self, reserve: Reserve) -> Kernel:
        return lambda size, boxes: self.sample(reserve, size, boxes, self.min_object_covered)


@op(
    "SampleDistortedBoundingBoxV2",
    inputs="image_size:T bounding_boxes:float32 min_object_covered:float32",
    outputs=_CROP,
)
class SampleDistortedBoundingBoxV2(Distorting):
    def drawing(self, reserve: Reserve) -> Kernel:
        return lambda size, boxes, coverage: self.sample(reserve, size, boxes, coverage)


def draw_bounding_boxes(
    images: TensorLike, boxes: TensorLike, name: str | None = None, colors: TensorLike = None
) -> Tensor:
    """Return a batch of images with their boxes outlined, in `colors` by turns."""
    if colors is None:
        return apply(DrawBoundingBoxes, images, boxes, name=name)
    return apply(DrawBoundingBoxesV2, images, boxes, colors, name=name)


def sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return a random crop: the `begin` and `size` that `slice` takes, and its box."""
    with name_scope(name, "sample_distorted_bounding_box", [image_size, bounding_boxes]):
        operation = apply_op(
            SampleDistortedBoundingBoxV2,
            image_size,
            bounding_boxes,
            min_object_covered,
            seed=seed,
            seed2=seed2,
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            max_attempts=max_attempts,
            use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
            name=name,
        )
    return tuple(operation.outputs)
