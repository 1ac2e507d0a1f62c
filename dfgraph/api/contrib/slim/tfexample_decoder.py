"""`slim.tfexample_decoder`: parses an `Example`, and has a handler make each item of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import dfgraph as tf

Features = Mapping[str, Any]


def _dense(x: Any, default: Any = 0) -> Any:
    return tf.sparse_tensor_to_dense(x, default) if isinstance(x, tf.SparseTensor) else x


class ItemHandler:
    """Makes an item from the features that `keys` names."""

    def __init__(self, keys: str | Iterable[str]) -> None:
        self.keys = self._keys = [keys] if isinstance(keys, str) else list(keys)

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define tensors_to_item.")


class ItemHandlerCallback(ItemHandler):
    """Calls a function with its features."""

    def __init__(self, keys: str | Iterable[str], func: Callable[[Features], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return self._func(keys_to_tensors)


class BoundingBox(ItemHandler):
    """Joins a feature for each side into a row for each box."""

    def __init__(self, keys: Sequence[str] | None = None, prefix: str = "") -> None:
        super().__init__(prefix + key for key in keys or ("ymin", "xmin", "ymax", "xmax"))
        if len(self.keys) != 4:
            raise ValueError(f"A bounding box has 4 keys, got {keys}.")

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        sides = [keys_to_tensors[key] for key in self.keys]
        return tf.transpose([x.values if isinstance(x, tf.SparseTensor) else x for x in sides])


class Tensor(ItemHandler):
    """Gives a feature as a dense tensor, of a fixed shape or of one that other features hold."""

    def __init__(
        self,
        tensor_key: str,
        shape_keys: str | Sequence[str] | None = None,
        shape: Any = None,
        default_value: Any = 0,
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Give shape_keys or shape, not both.")
        super().__init__([tensor_key, *ItemHandler(shape_keys or ()).keys])
        self._shape, self._default = shape, default_value

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        values, *sizes = (keys_to_tensors[key] for key in self.keys)
        shape = tf.reshape(list(map(_dense, sizes)), [-1]) if sizes else self._shape
        values = _dense(values, self._default)
        return values if shape is None else tf.reshape(values, shape)


class LookupTensor(Tensor):
    """Gives a feature's entries in a table."""

    def __init__(
        self,
        tensor_key: str,
        table: Any,
        shape_keys: str | Sequence[str] | None = None,
        shape: Any = None,
        default_value: Any = "",
    ) -> None:
        super().__init__(tensor_key, shape_keys, shape, default_value)
        self._table = table

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return self._table.lookup(super().tensors_to_item(keys_to_tensors))


class BackupHandler(ItemHandler):
    """Gives the item of `handler`, or that of `backup` if the first is empty."""

    def __init__(self, handler: ItemHandler, backup: ItemHandler) -> None:
        super().__init__([*handler.keys, *backup.keys])
        self._handler, self._backup = handler, backup

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        item = self._handler.tensors_to_item(keys_to_tensors)
        backup = partial(self._backup.tensors_to_item, keys_to_tensors)
        return tf.cond(tf.size(item) > 0, lambda: item, backup)


class Image(ItemHandler):
    """Decodes an image, or with `repeated` several. The format "raw" means bare pixels."""

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: Any = None,
        channels: int = 3,
        dtype: tf.DType = tf.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        super().__init__([image_key or "image/encoded", format_key or "image/format"])
        self._shape, self._channels, self._dtype = shape, channels, dtype
        self._repeated, self._dct_method = repeated, dct_method

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        encoded, kind = (keys_to_tensors[key] for key in self.keys)
        decode = partial(self._decode, tf.equal(kind, "raw") | tf.equal(kind, "RAW"))
        return tf.map_fn(decode, encoded, self._dtype) if self._repeated else decode(encoded)

    def _decode(self, is_raw: tf.Tensor, encoded: tf.Tensor) -> tf.Tensor:
        def decompress() -> tf.Tensor:
            # This op reads the other formats too.
            pixels = tf.image.decode_jpeg(encoded, self._channels, dct_method=self._dct_method)
            return tf.cast(pixels, self._dtype)

        image: tf.Tensor = tf.cond(is_raw, lambda: tf.decode_raw(encoded, self._dtype), decompress)
        if self._shape is not None:
            return tf.reshape(image, self._shape)
        image.set_shape([None, None, self._channels])
        return image


class DataDecoder:
    """The base of decoders, which define `decode` and `list_items`."""


class TFExampleDecoder(DataDecoder):
    """The features to parse, and the handler of each item."""

    def __init__(
        self, keys_to_features: Features, items_to_handlers: Mapping[str, ItemHandler]
    ) -> None:
        self._keys_to_features, self._items_to_handlers = keys_to_features, items_to_handlers

    def list_items(self) -> list[str]:
        return list(self._items_to_handlers)

    def decode(self, serialized_example: Any, items: Iterable[str] | None = None) -> list[Any]:
        features = tf.parse_single_example(serialized_example, self._keys_to_features)
        handlers = [self._items_to_handlers[item] for item in items or self.list_items()]
        return [x.tensors_to_item({key: features[key] for key in x.keys}) for x in handlers]
