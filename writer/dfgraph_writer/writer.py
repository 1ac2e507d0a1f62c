"""`SummaryWriter`: a method for each kind of value that TensorBoard shows."""

from __future__ import annotations

import time
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dfgraph_proto import Summary
from dfgraph_writer import audio, images, plugins
from dfgraph_writer.histograms import counted_histogram, histogram
from dfgraph_writer.scalars import described_scalar, scalar_event
from dfgraph_writer.sweep_writer import SweepWriter
from dfgraph_writer.values import as_float, as_numbers

_PLAIN_NUMBERS = frozenset({float, np.float32, np.float64, np.int32, np.int64})


class SummaryWriter(SweepWriter):
    """Writes a log for TensorBoard, as `tf.summary.FileWriter`, tensorboardX and PyTorch do.

    Events reach the file within a second, or within `flush_secs` if that is less, and at exit.
    Threads may share a writer, and a child process writes a file of its own. `RunWriter` lists the
    constructor's arguments.
    """

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Any = None,
        walltime: float | None = None,
        display_name: str | bool = "",
        summary_description: str | bool = "",
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """Log one number. TensorBoard shows a float32; `double_precision` also stores the rest."""
        number = scalar_value if type(scalar_value) in _PLAIN_NUMBERS else as_float(scalar_value)
        step = global_step if type(global_step) is int else self._step(global_step)
        is_described = display_name or summary_description or new_style or double_precision
        if is_described or tag in self._profile_tags:
            if isinstance(display_name, bool):  # PyTorch has `new_style` in this place.
                new_style, display_name = display_name or new_style, ""
            if isinstance(summary_description, bool):
                double_precision, summary_description = summary_description or double_precision, ""
            value = described_scalar(
                tag, float(number), display_name, summary_description, new_style, double_precision
            )
            self._add_values([value], step, walltime)
            return
        is_now = walltime is None and self._default_walltime is None
        when = time.time() if is_now else self._when(walltime)
        self._file.append(scalar_event(tag, number, step, when))
        self._last_steps[tag] = step

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Any = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """Log the distribution of the finite `values`. `bins` may be as `numpy.histogram` takes."""
        numbers = as_numbers(values)
        counted = histogram(numbers, bins, max_bins)
        self._add_values([Summary.Value(tag=tag, histo=counted)], global_step, walltime)
        if (left_out := numbers.size - int(counted.num)) and tag not in self._warned_tags:
            self._warned_tags.add(tag)
            warnings.warn(
                f"Histogram {tag!r} leaves out {left_out:,} of {numbers.size:,} values at step "
                f"{self._step(global_step)}: they are NaN or infinite.",
                RuntimeWarning,
                stacklevel=2,
            )

    def add_histogram_raw(
        self,
        tag: str,
        min: Any,
        max: Any,
        num: Any,
        sum: Any,
        sum_squares: Any,
        bucket_limits: Any,
        bucket_counts: Any,
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Log a histogram that is already counted. Each limit is the upper edge of its bucket."""
        totals = {"min": min, "max": max, "num": num, "sum": sum, "sum_squares": sum_squares}
        counted = counted_histogram(bucket_limits, bucket_counts, **totals)
        self._add_values([Summary.Value(tag=tag, histo=counted)], global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """Log an image. Floats run from 0 to 1, and integers from 0 to 255."""
        picture = images.png(images.tiled(images.as_pixels(img_tensor, dataformats)))
        self._add_values([Summary.Value(tag=tag, image=picture)], global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log a batch as one image, in rows of eight. For a list, `dataformats` may leave out N."""
        if isinstance(img_tensor, list | tuple) and "N" not in dataformats.upper():
            dataformats = "N" + dataformats
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Any,
        box_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        *positional: Any,
        dataformats: str = "CHW",
        labels: str | Sequence[Any] | None = None,
        rescale: float = 1,
    ) -> None:
        """Log an image with boxes, each (left, top, right, bottom) in pixels.

        `rescale`, `dataformats` and `labels` may be positional, and are then told apart by type.
        """
        rest = list(positional)
        if rest and not isinstance(rest[0], str):
            rescale = rest.pop(0)
        if len(rest) > 2:
            raise TypeError("Only rescale, dataformats and labels may follow walltime.")
        dataformats, labels = rest + [dataformats, labels][len(rest) :]
        pixels = images.tiled(images.as_pixels(img_tensor, dataformats))
        picture = images.png_with_boxes(pixels, box_tensor, labels, rescale)
        self._add_values([Summary.Value(tag=tag, image=picture)], global_step, walltime)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: Any = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """Log a Matplotlib figure, or a list of them, as an image."""
        batch = images.rendered(figure if isinstance(figure, list | tuple) else [figure], close)
        self.add_image(tag, batch, global_step, walltime, "NHWC")

    def add_video(
        self,
        tag: str,
        vid_tensor: Any,
        global_step: Any = None,
        fps: float = 4,
        walltime: float | None = None,
        dataformats: str = "NTCHW",
    ) -> None:
        """Log a batch of videos as one animation, which the Images dashboard shows."""
        animation = images.gif(images.as_pixels(vid_tensor, dataformats, "NTHWC"), fps)
        self._add_values([Summary.Value(tag=tag, image=animation)], global_step, walltime)

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: Any = None,
        sample_rate: float = 44100,
        walltime: float | None = None,
    ) -> None:
        """Log a clip of one or more channels. Samples run from -1 to 1, unless they are int16."""
        clip = audio.wav(audio.as_frames(snd_tensor), as_float(sample_rate))
        self._add_values([Summary.Value(tag=tag, audio=clip)], global_step, walltime)

    def add_text(
        self, tag: str, text_string: Any, global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Log Markdown, or a list or a table of it, under the tag `tag/text_summary`."""
        self._add_values([plugins.text(f"{tag}/text_summary", text_string)], global_step, walltime)

    def add_tensor(
        self, tag: str, tensor: Any, global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Log an array as it is. No dashboard shows it, but `read_points` gives it back."""
        value = plugins.tensor_value(tag, as_numbers(tensor), "tensor")
        self._add_values([value], global_step, walltime)

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: Any = None,
        tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:
        """Log the rows of `mat` for the projector, each with its labels and its NCHW thumbnail."""
        from dfgraph_writer.projector import embedding_files, write_embedding  # Not at start-up.

        if self.write_to_disk:
            step = self._step(global_step)
            embedding = embedding_files(mat, metadata, metadata_header, label_img)
            size = sum(map(len, embedding.files.values()))
            self._file.store(lambda folder: write_embedding(folder, tag, step, embedding), size)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: Any = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Log precision against recall, for true or false `labels` and `predictions` of 0 to 1."""
        rows = plugins.count_pr_curve(labels, predictions, num_thresholds, weights)
        self._add_values([plugins.pr_curve(tag, rows)], global_step, walltime)

    def add_pr_curve_raw(
        self,
        tag: str,
        true_positive_counts: Any,
        false_positive_counts: Any,
        true_negative_counts: Any,
        false_negative_counts: Any,
        precision: Any,
        recall: Any,
        global_step: Any = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Log a PR curve that is already counted. Its rows overrule `num_thresholds`."""
        if weights is not None:
            raise ValueError("weights cannot apply to a counted curve. Use add_pr_curve.")
        positives = true_positive_counts, false_positive_counts
        negatives = true_negative_counts, false_negative_counts
        value = plugins.pr_curve(tag, [*positives, *negatives, precision, recall])
        self._add_values([value], global_step, walltime)

    def add_mesh(
        self,
        tag: str,
        vertices: Any,
        colors: Any = None,
        faces: Any = None,
        config_dict: Mapping[str, Any] | None = None,
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Log meshes, or without `faces` point clouds. Arrays have shape (batch, count, 3)."""
        values = plugins.mesh(tag, vertices, colors, faces, config_dict)
        self._add_values(values, global_step, walltime)

    def add_custom_scalars(self, layout: plugins.Layout) -> None:
        """Add charts to Custom Scalars: {category: {title: ["Multiline" or "Margin", tags]}}."""
        whole = self._layout | {
            category: {**self._layout.get(category, {}), **charts}
            for category, charts in layout.items()
        }
        step = self._step_after(plugins.LAYOUT_TAG, None)
        self._add_values([plugins.custom_scalars(whole)], step)
        self._layout.update(whole)

    def add_custom_scalars_multilinechart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Add a chart with a line for each scalar that matches one of these regular expressions."""
        self.add_custom_scalars({category: {title: ["Multiline", tags]}})

    def add_custom_scalars_marginchart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Add a chart of three scalars: a value, and its lower and upper bounds."""
        self.add_custom_scalars({category: {title: ["Margin", tags]}})

    @cached_property
    def _warned_tags(self) -> set[str]:
        return set()

    @cached_property
    def _layout(self) -> dict[str, dict[str, Sequence[Any]]]:
        return {}
