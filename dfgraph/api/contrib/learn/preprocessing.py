"""`tf.contrib.learn.preprocessing`: documents as rows of word ids.

The attributes have TensorFlow's names, which programs read and saved vocabularies hold.
"""

from __future__ import annotations

import io
import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from dfgraph.api import gfile
from dfgraph_proto.files import StrPath

__all__ = ["CategoricalVocabulary", "VocabularyProcessor", "tokenizer"]

_ACRONYM, _CAMEL_PART, _WORD = r"[A-Z]{2,}(?![a-z])", r"[A-Z][a-z]+(?=[A-Z])", r"[-'\w]+"
_TOKEN = re.compile(f"{_ACRONYM}|{_CAMEL_PART}|{_WORD}")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    """Yield the words of each document."""
    return map(_TOKEN.findall, iterator)


class CategoricalVocabulary:
    """Numbers categories as they come. Once it is frozen, new ones are 0."""

    def __init__(self, unknown_token: Any = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token, self._support_reverse = unknown_token, support_reverse
        self._freq: dict[Any, int] = defaultdict(int)
        self._freeze = False
        self._renumber([])

    def _renumber(self, categories: Iterable[Any]) -> None:
        self._reverse_mapping = [self._unknown_token, *categories]
        self._mapping = {category: at for at, category in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: Any) -> int:
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self)
            if self._support_reverse:
                self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] = self._freq.get(category, 0) + count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep the categories whose counts are strictly between the two, commonest first."""
        most = max_frequency if max_frequency > 0 else np.inf
        kept = {key: count for key, count in self._freq.items() if min_frequency < count < most}
        self._freq = kept
        self._renumber(sorted(kept, key=lambda key: (-kept[key], isinstance(key, str), key)))

    def reverse(self, class_id: int) -> Any:
        if not self._support_reverse:
            raise ValueError("The vocabulary was made with support_reverse=False.")
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Learns a vocabulary, and makes each document a row of ids, cut or padded with zeros."""

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[[Iterable[Any]], Iterable[Any]] | None = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[Any], unused_y: object = None) -> Self:
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def fit_transform(self, raw_documents: Iterable[Any], unused_y: object = None) -> Iterator[Any]:
        documents = list(raw_documents)
        return self.fit(documents).transform(documents)

    def transform(self, raw_documents: Iterable[Any]) -> Iterator[Any]:
        for words in self._tokenizer(raw_documents):
            ids = list(map(self.vocabulary_.get, islice(words, self.max_document_length)))
            yield np.array(ids + [0] * (self.max_document_length - len(ids)), np.int64)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: StrPath) -> None:
        data = pickle.dumps(self)
        with gfile.GFile(filename, "wb") as file:
            file.write(data)

    @classmethod
    def restore(cls, filename: StrPath) -> VocabularyProcessor:
        """Read what `save` wrote, here or in TensorFlow. A tokenizer's module must be imported."""
        processor = None
        with (
            gfile.GFile(filename, "rb") as file,
            suppress(pickle.UnpicklingError, EOFError, TypeError),
        ):
            processor = _Unpickler(io.BytesIO(file.read()), encoding="utf-8").load()
        if not isinstance(processor, VocabularyProcessor):
            raise ValueError(f"{filename} holds no VocabularyProcessor.")
        if isinstance(named := processor._tokenizer, _Named):
            found = getattr(sys.modules.get(named.module), named.name, None)
            if not isinstance(found, type(tokenizer)):
                raise ValueError(f"Define the tokenizer {named.module}.{named.name} first.")
            if found.__module__.partition(".")[0] in sys.stdlib_module_names:
                # Such as `subprocess.getoutput`, which would run the user's documents.
                raise ValueError(f"{filename} names {named.name}, which is no tokenizer.")
            processor._tokenizer = found
        return processor


class _Named(NamedTuple):
    module: str
    name: str


class _Unpickler(pickle.Unpickler):
    """Builds only what a vocabulary holds. Other names stay names, which a file cannot call."""

    def find_class(self, module: str, name: str) -> Any:
        if name in __all__ and module.startswith(("tensorflow", "dfgraph")):
            return globals()[name]
        if name in _PLAIN.get(module.replace("._core", ".core"), ()):
            return super().find_class(module, name)
        return _Named(module, name)


_PLAIN = {
    "builtins": ("int", "object"),
    "__builtin__": ("int", "long", "object"),
    "collections": ("defaultdict",),
    "copy_reg": ("_reconstructor",),
    "numpy": ("dtype",),
    "numpy.core.multiarray": ("scalar",),
}
