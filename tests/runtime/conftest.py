from tests.runtime.checking import checked_passes  # noqa: F401
