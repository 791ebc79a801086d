"""One exception for each status code. Most are also the built-in that fits."""


class Error(Exception):
    """The base of the errors below."""


class CancelledError(Error):
    """A progress function returned False. No table changed."""


class UnknownOutcomeError(Error, OSError):
    """The disk failed during a write, which may be there after reopening.

    Until then the store only reads.
    """


class InvalidArgumentError(Error, ValueError):
    """Bad input, or input past a limit. Nothing changed."""


class DeadlineExceededError(Error, TimeoutError):
    """The timeout passed. Nothing changed."""


# Not a KeyError, which a mapping would take for an absent key.
class NotFoundError(Error, FileNotFoundError, LookupError):
    """No such store, file or table, or the table was dropped."""


class AlreadyExistsError(Error, FileExistsError):
    """The store, file or table had to be new."""


class ResourceExhaustedError(Error, OSError):
    """Out of memory or disk. No table changed."""


class FailedPreconditionError(Error, RuntimeError):
    """Closed, read-only, used after fork(), or writes have stopped."""


class UnimplementedError(Error, NotImplementedError):
    """The file comes from a newer release."""


class UnavailableError(Error, OSError):
    """Another process has the store, or I/O failed and changed no table."""


class DataLossError(Error, OSError):
    """Stored bytes are damaged or missing."""


_BY_CODE: dict[int, type[Error]] = {
    1: CancelledError,
    2: UnknownOutcomeError,
    3: InvalidArgumentError,
    4: DeadlineExceededError,
    5: NotFoundError,
    6: AlreadyExistsError,
    8: ResourceExhaustedError,
    9: FailedPreconditionError,
    12: UnimplementedError,
    14: UnavailableError,
    15: DataLossError,
}


def error_of(code: int, message: str) -> Error:
    return _BY_CODE.get(code, Error)(message)


def raise_status(code: int, message: str) -> None:
    """Called by the extension."""
    raise error_of(code, message)
