"""What can go wrong around a candidate. A bad candidate itself is data, never an exception."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

_EXHAUSTION = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EROFS,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
    errno.EAGAIN,
)


class HiroError(Exception):
    """A fault whose message is enough for a person: it is shown without a traceback."""


class InputError(HiroError):
    """Bad usage, configuration or input."""


class RetryLater(HiroError):
    """Something the work needs is unavailable. It spends no attempt."""


class AskOperator(RetryLater):
    """An outage that only a person can clear, such as their uncommitted work in a file that is to change."""


class RetryOrSetAside(RetryLater):
    """An outage that one idea may be causing. If it keeps recurring, that idea is set aside."""


class TakeNextIdea(HiroError):
    """A step failed once too often, and its idea has made way for the next."""


class Tampering(HiroError):
    """A stored packet or event is not what was written."""


class NotAllowed(HiroError):
    """A step was asked for that the ledger does not allow now. Nothing was changed."""


class QualifyFirst(NotAllowed):
    """The pipeline has no current qualification."""


@contextmanager
def as_outages() -> Iterator[None]:
    """A machine that has run out of something is no fault of an idea, nor of the harness."""
    try:
        yield
    except OSError as error:
        if error.errno not in _EXHAUSTION:
            raise
        raise RetryLater(
            f"{error.strerror}: {error.filename}" if error.filename else str(error.strerror)
        ) from None
