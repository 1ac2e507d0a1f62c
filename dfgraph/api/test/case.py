"""`TestCase`: a fresh graph for each test, sessions, and assertions about arrays."""

from __future__ import annotations

import functools
import io
import random
import re
import sys
import tempfile
import threading
import unittest
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, redirect_stderr, redirect_stdout
from types import SimpleNamespace
from typing import Any

import numpy as np
from absl.testing import absltest

from dfgraph.core import default_stacks, errors, nest
from dfgraph.core.default_stacks import get_default_session
from dfgraph.core.devices import DeviceSpec
from dfgraph.core.graph import GRAPH_DEF_VERSION, Graph, get_default_graph, reset_default_graph
from dfgraph.core.operators import Operand
from dfgraph.core.tensor import Tensor
from dfgraph.runtime.session import Session
from dfgraph_proto import ConfigProto, GraphDef

_SEED = 87654321


@functools.cache
def _process_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="dfgraph-test-")


def get_temp_dir() -> str:
    """Return a directory that is deleted when the process ends."""
    return _process_folder().name


def assert_equal_graph_def(actual: GraphDef, expected: GraphDef) -> None:
    """Raise `AssertionError` unless both graphs have the same nodes, in whatever order."""
    ours, theirs = ({node.name: node for node in graph.node} for graph in (actual, expected))
    for name in ours | theirs:
        if ours.get(name) != theirs.get(name):
            raise AssertionError(f"Node {name!r} is {ours.get(name)}, not {theirs.get(name)}")


class TestCase(absltest.TestCase):
    """Each test gets a new default graph and fixed seeds. Assertions evaluate their tensors."""

    _cached_session: Session | None = None
    _temp_dir: str | None = None

    def setUp(self) -> None:
        """A subclass that does not call this keeps the graph, such as one from `setUpClass`."""
        super().setUp()
        default_stacks.graphs.items = []  # An earlier test may have left a block open.
        reset_default_graph()
        get_default_graph().seed = _SEED
        random.seed(_SEED)
        np.random.seed(_SEED)

    def get_temp_dir(self) -> str:
        """Return a directory of this test's own."""
        self._temp_dir = self._temp_dir or tempfile.mkdtemp(dir=get_temp_dir())
        return self._temp_dir

    @classmethod
    def _get_tempdir_path_cls(cls) -> str:
        """Where `create_tempdir` works. Abseil would ask its flags, which may not be parsed."""
        return f"{get_temp_dir()}/{cls.__qualname__}"

    @contextmanager
    def session(
        self,
        graph: Graph | None = None,
        config: ConfigProto | None = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> Iterator[Session]:
        """Make a new session the default in a block, and close it afterwards."""
        with _new_session(graph, config, force_gpu) as session, _using(session, force_gpu):
            yield session

    def cached_session(
        self,
        graph: Graph | None = None,
        config: ConfigProto | None = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> AbstractContextManager[Session]:
        """Make a session the default in a block, and keep it until the test ends."""
        session = self._cached_session
        if session is None or session.graph is not (graph or get_default_graph()):
            session = self._cached_session = _new_session(graph, config, force_gpu)
            self.addCleanup(session.close)
        return _using(session, force_gpu)

    def _test_session(self, graph: Graph | None = None, *args: Any, **kwargs: Any) -> Any:
        return (self.session if graph else self.cached_session)(graph, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """Give `test_session`, which as a method would be collected as a test."""
        if name == "test_session":
            return self._test_session
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def evaluate(self, tensors: Any) -> Any:
        """Run `tensors` in the default session, or else in the cached one."""
        if session := get_default_session():
            return session.run(tensors)
        with self.cached_session() as session:
            return session.run(tensors)

    def _values(self, value: Any) -> Any:
        return nest.map_structure(
            lambda leaf: self.evaluate(leaf) if isinstance(leaf, Operand) else leaf, value
        )

    def _array(self, value: Any) -> Any:
        return np.asarray(self._values(value))

    def _pairs(self, a: Any, b: Any, msg: str | None) -> Iterator[tuple[Any, Any]]:
        """Yield the matching arrays, of equal shapes, of two arrays or structures of them."""
        a, b = self._values(a), self._values(b)
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            self.assertCountEqual(a, b, msg)
            for key in a:
                yield from self._pairs(a[key], b[key], msg)
        elif _has_parts(a) and _has_parts(b):
            self.assertEqual(len(a), len(b), msg)
            for pair in zip(a, b, strict=True):
                yield from self._pairs(*pair, msg)
        else:
            self.assertEqual(np.shape(a), np.shape(b), msg or "the shapes differ")
            yield np.asarray(a), np.asarray(b)

    def assertAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        for left, right in self._pairs(a, b, msg):
            np.testing.assert_array_equal(left, right, msg or "")

    def assertAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None
    ) -> None:
        for left, right in self._pairs(a, b, msg):
            if not np.allclose(left, right, rtol, atol, equal_nan=True):
                tightest = np.min(rtol), np.min(atol)  # Each may be an array.
                np.testing.assert_allclose(left, right, *tightest, err_msg=msg or "")

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        msg: str | None = None,
    ) -> None:
        a, b = self._array(a), self._array(b)
        if np.float16 in (a.dtype, b.dtype):
            rtol, atol = max(rtol, half_rtol), max(atol, half_atol)
        elif np.float32 in (a.dtype, b.dtype) or np.complex64 in (a.dtype, b.dtype):
            rtol, atol = max(rtol, float_rtol), max(atol, float_atol)
        self.assertAllClose(a, b, rtol, atol, msg)

    def assertNotAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6) -> None:
        with self.assertRaises(AssertionError, msg="the values are all close"):
            self.assertAllClose(a, b, rtol, atol)

    def assertNotAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        with self.assertRaises(AssertionError, msg=msg or "the values are all equal"):
            self.assertAllEqual(a, b)

    def assertNear(self, f1: float, f2: float, err: float, msg: str | None = None) -> None:
        self.assertAlmostEqual(f1, f2, delta=err, msg=msg)

    def assertArrayNear(
        self, farray1: Any, farray2: Any, err: float, msg: str | None = None
    ) -> None:
        self.assertAllClose(farray1, farray2, 0, err, msg)

    def assertNDArrayNear(
        self, ndarray1: Any, ndarray2: Any, err: float, msg: str | None = None
    ) -> None:
        self.assertLess(np.linalg.norm(ndarray1 - ndarray2), err, msg)

    def assertAllGreater(self, a: Any, comparison_target: Any) -> None:
        self.assertGreater(self._array(a).min(), comparison_target)

    def assertAllGreaterEqual(self, a: Any, comparison_target: Any) -> None:
        self.assertGreaterEqual(self._array(a).min(), comparison_target)

    def assertAllLess(self, a: Any, comparison_target: Any) -> None:
        self.assertLess(self._array(a).max(), comparison_target)

    def assertAllLessEqual(self, a: Any, comparison_target: Any) -> None:
        self.assertLessEqual(self._array(a).max(), comparison_target)

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        values = self._array(target)
        above = self.assertAllGreater if open_lower_bound else self.assertAllGreaterEqual
        below = self.assertAllLess if open_upper_bound else self.assertAllLessEqual
        above(values, lower_bound)
        below(values, upper_bound)

    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        self.assertLessEqual(set(self._array(target).flat), set(expected_set))

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        self.assertEqual(self._array(target).dtype, expected_dtype)

    def assertShapeEqual(self, np_array: Any, tf_tensor: Tensor, msg: str | None = None) -> None:
        self.assertEqual(list(np_array.shape), tf_tensor.shape.as_list(), msg)

    def assertProtoEquals(self, expected: Any, message: Any, msg: str | None = None) -> None:
        """`expected` is a message, or its text form."""
        from google.protobuf import text_format

        if isinstance(expected, str):
            expected = text_format.Parse(expected, type(message)())
        self.assertEqual(expected, message, msg)

    def assertProtoEqualsVersion(
        self,
        expected: str,
        actual: GraphDef,
        producer: int = GRAPH_DEF_VERSION,
        min_consumer: int = 0,
        msg: str | None = None,
    ) -> None:
        """`expected` is the text of a GraphDef without its versions."""
        versions = f"versions {{ producer: {producer} min_consumer: {min_consumer} }}"
        self.assertProtoEquals(f"{versions} {expected}", actual, msg)

    @contextmanager
    def captureWritesToStream(self, stream: Any) -> Iterator[Any]:
        """Keep what a block writes to `sys.stdout` or `sys.stderr`, for the result's `contents`."""
        redirect = redirect_stdout if stream is sys.stdout else redirect_stderr
        with redirect(io.StringIO()) as written:
            yield SimpleNamespace(contents=written.getvalue)

    def assertRaisesOpError(self, expected_err_re: str) -> AbstractContextManager[Any]:
        return self.assertRaisesRegex(errors.OpError, expected_err_re)

    def assertRaisesWithPredicateMatch(
        self, exception_type: Any, expected_err_re_or_predicate: Any, *call: Any
    ) -> Any:
        """The error must match a pattern, or satisfy a function."""
        expected = expected_err_re_or_predicate
        matches = expected if callable(expected) else lambda error: re.search(expected, str(error))
        return super().assertRaisesWithPredicateMatch(exception_type, matches, *call)

    def assertDeviceEqual(self, device1: Any, device2: Any, msg: str | None = None) -> None:
        specs = [DeviceSpec.from_string(x) if isinstance(x, str) else x for x in (device1, device2)]
        self.assertEqual(specs[0].to_string(), specs[1].to_string(), msg)

    def checkedThread(self, target: Any, args: Any = None, kwargs: Any = None) -> threading.Thread:
        """Return a thread whose error, if it has one, fails this test when it is joined."""
        return _CheckedThread(functools.partial(target, *args or (), **kwargs or {}))

    # The spellings that Python 3 has dropped.
    assertEquals = unittest.TestCase.assertEqual
    assertItemsEqual = unittest.TestCase.assertCountEqual
    assertRaisesRegexp = unittest.TestCase.assertRaisesRegex


def _has_parts(value: Any) -> bool:
    """Whether a sequence may hold arrays of different shapes."""
    return isinstance(value, list | tuple) and not all(map(np.isscalar, value))


def _new_session(graph: Graph | None, config: ConfigProto | None, force_gpu: bool) -> Session:
    return Session(graph=graph, config=config or ConfigProto(allow_soft_placement=not force_gpu))


@contextmanager
def _using(session: Session, force_gpu: bool) -> Iterator[Session]:
    graph = session.graph
    with graph.as_default(), session.as_default(), graph.device("/gpu:0" if force_gpu else ""):
        yield session


class _CheckedThread(threading.Thread):
    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__()
        self._work = work
        self._error: Exception | None = None

    def run(self) -> None:
        try:
            self._work()
        except Exception as error:
            self._error = error

    def join(self, timeout: float | None = None) -> None:
        super().join(timeout)
        if self._error:
            raise AssertionError(f"Error in checkedThread: {self._error}") from self._error
