"""The errors that running a graph raises, as `tf.errors` names them."""

from __future__ import annotations

import errno
from typing import Any, ClassVar, Self

from dfgraph_proto.limits import LimitError
from dfgraph_proto.text import printable

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class OpError(Exception):
    """An operation failed. `op` is the `Operation`, if one is at fault."""

    code: ClassVar[int] = UNKNOWN

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        message = printable(str(message), keep="\n\t")  # It can quote a graph's names and strings.
        super().__init__(message)
        self.node_def = node_def
        self.op = op
        self.message = message
        self.error_code = self.code if error_code is None else error_code

    @classmethod
    def of(cls, message: str) -> Self:
        """Return an error that names no operation; the session adds the one that was running."""
        return cls(None, None, message)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.node_def, None, self.message, self.error_code)

    def __str__(self) -> str:
        return self.message


class CancelledError(OpError):
    """The operation was cancelled, as by closing its queue or session."""

    code = CANCELLED


class UnknownError(OpError):
    """The cause fits no other class."""

    code = UNKNOWN


class InvalidArgumentError(OpError):
    """An input or attribute has a value that the operation cannot take."""

    code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """The run took longer than its timeout."""

    code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file, key or resource does not exist."""

    code = NOT_FOUND


class AlreadyExistsError(OpError):
    """Something that was to be created exists."""

    code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """The caller may not do this."""

    code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory, disk space or a stated limit ran out."""

    code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """State is not ready, such as a variable before its initializer has run."""

    code = FAILED_PRECONDITION


class AbortedError(OpError):
    """A concurrent action ended the operation."""

    code = ABORTED


class OutOfRangeError(OpError):
    """Input ran past its end, as when a queue is closed and empty."""

    code = OUT_OF_RANGE


class UnimplementedError(OpError):
    """The op type or attribute value is not supported."""

    code = UNIMPLEMENTED


class InternalError(OpError):
    """An invariant of the runtime was broken."""

    code = INTERNAL


class UnavailableError(OpError):
    """A remote part of the runtime cannot be reached."""

    code = UNAVAILABLE


class DataLossError(OpError):
    """Stored data is damaged or cut short."""

    code = DATA_LOSS


class UnauthenticatedError(OpError):
    """The request has no valid credentials."""

    code = UNAUTHENTICATED


# The first match wins, so subclasses come before their parents.
_TRANSLATIONS: tuple[tuple[type[BaseException], type[OpError]], ...] = (
    (LimitError, ResourceExhaustedError),
    (MemoryError, ResourceExhaustedError),
    (NotImplementedError, UnimplementedError),
    (FileNotFoundError, NotFoundError),
    (FileExistsError, AlreadyExistsError),
    (PermissionError, PermissionDeniedError),
    (IsADirectoryError, FailedPreconditionError),
    (ValueError, InvalidArgumentError),
    (TypeError, InvalidArgumentError),
    (IndexError, InvalidArgumentError),
    (ArithmeticError, InvalidArgumentError),
)


def error_class(error: BaseException) -> type[OpError]:
    """Return the class under which TensorFlow would report a Python error."""
    if isinstance(error, OpError):
        return type(error)
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return ResourceExhaustedError
    return next((ours for kind, ours in _TRANSLATIONS if isinstance(error, kind)), UnknownError)


def error_code_from_exception_type(cls: type[OpError]) -> int:
    """Return the status code of a class of errors."""
    return cls.code


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    """Return the class of errors that has a status code."""
    return {cls.code: cls for cls in reversed(OpError.__subclasses__())}[error_code]
