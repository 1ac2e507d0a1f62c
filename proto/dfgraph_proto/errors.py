"""The error that local and remote paths share."""


class SchemeError(OSError, NotImplementedError):
    """A URL names a file system that nothing serves."""

    def __str__(self) -> str:
        return f"{self.filename}: {self.strerror}"
