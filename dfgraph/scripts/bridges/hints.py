"""The idioms of that day that nothing can stand in for, known by the errors that they now raise."""

from __future__ import annotations

import re

_ONE_ELEMENT = (
    "NumPy 1 took an array of one element as a number, as in `float(x)`, `'%f' % x` or "
    "`a[i] = x`. If that is meant here, write `x.item()`."
)
_METHODS = {
    "tostring": "x.tobytes()",
    "itemset": "x[index] = value",
    "ptp": "np.ptp(x)",
    "newbyteorder": "x.view(x.dtype.newbyteorder())",
}
_HINTS = {
    r"only (0-dimensional|length-1) arrays can be converted": _ONE_ELEMENT,
    r"inhomogeneous shape": (
        "NumPy 1 made lists of unequal length an array of objects. "
        "Write `np.array(rows, dtype=object)`, or pad the rows."
    ),
    r"^setting an array element with a sequence": _ONE_ELEMENT,
    **{
        rf"numpy\.\w+' object has no attribute '{name}'|`{name}` was removed from": (
            f"NumPy 1's arrays had the method `{name}`. Write `{modern}`."
        )
        for name, modern in _METHODS.items()
    },
    r"^Python integer -?\d+ out of bounds for": (
        "NumPy 1 widened or wrapped an integer that did not fit an array's type. "
        "Convert first, as in `x.astype(int)`."
    ),
    r"^only integers, slices .* are valid indices": (
        "If the index is a list of slices, NumPy 1 took it as a tuple. Write `a[tuple(index)]`."
    ),
    r"truth value of an empty array": "NumPy 1 took an empty array as false. Write `x.size > 0`.",
    r"allow_pickle=False": (
        "NumPy before 1.16.3 unpickled what it loaded, which runs code from the file. "
        "If you trust the file, write `np.load(path, allow_pickle=True)`."
    ),
    r"^Unable to avoid copy": "In NumPy 1, `copy=False` copied if it had to. Write `copy=None`.",
}


def hint_for(error: BaseException) -> str | None:
    """Return a line that names the old idiom behind an error, and its modern form."""
    message = str(error)
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, message)), None)
