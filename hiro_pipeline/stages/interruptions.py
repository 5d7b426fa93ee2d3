"""Recording why a step could not finish, so that it is tried again later and `hiro status` can say why."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce

from hiro_pipeline.domain.errors import HiroError, Obstruction, Outage, Refusal, SetAside, Snag
from hiro_pipeline.domain.events import IdeaEnded, StepInterrupted
from hiro_pipeline.domain.policy import SupervisorPolicy
from hiro_pipeline.domain.privacy import private_inputs
from hiro_pipeline.domain.redaction import Redaction
from hiro_pipeline.domain.steps import Step
from hiro_pipeline.domain.text import clip, one_line
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.supervision.agenda import Facts, backoff
from hiro_pipeline.supervision.setbacks import after_crash

_EXHAUSTION = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EROFS,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
    errno.EAGAIN,
)


@contextmanager
def as_outages() -> Iterator[None]:
    """A machine that has run out of something is no fault of an idea, nor of the harness."""
    try:
        yield
    except OSError as error:
        if error.errno not in _EXHAUSTION:
            raise
        raise Outage(
            f"{error.strerror}: {error.filename}" if error.filename else str(error.strerror)
        ) from None


@contextmanager
def recording_interruptions(harness: Harness, step: Step) -> Iterator[None]:
    try:
        with _redacting_errors(harness, step), as_outages():
            yield
    except Refusal:
        raise
    except Exception as error:
        if ending := record_interruption(harness, step, error):
            raise SetAside(f"{ending.idea_id} is set aside. {ending.reason}") from error
        raise


@contextmanager
def _redacting_errors(harness: Harness, step: Step) -> Iterator[None]:
    """An error goes on to the terminal and to Dagster's logs, and may quote whatever the step had in hand."""
    try:
        yield
    except Exception as error:
        redactions: list[Redaction] = [harness.secrets]
        with suppress(HiroError, OSError), harness.ledger.reading() as book:
            redactions += [private_inputs(book.submission(idea).idea) for idea in book.named([step.idea_id])]
        told = str(error) if isinstance(error, HiroError) else "".join(traceback.format_exception(error))
        masked = reduce(lambda text, redaction: redaction.prose(text), redactions, told)
        if masked == told:
            raise
        if isinstance(error, HiroError):
            error.args = (masked,)
            raise error from None
        raise RuntimeError(masked) from None


def record_interruption(harness: Harness, step: Step, error: Exception) -> IdeaEnded | None:
    """Gives the idea's ending, where this was one failure too many."""
    # The ledger itself may be what is unavailable.
    with suppress(HiroError, OSError):
        return _record(harness, step, error)
    return None


def retry_seconds(harness: Harness, earlier_interruptions: int) -> float:
    supervisor = SupervisorPolicy()
    with suppress(HiroError):
        supervisor = harness.policy().supervisor
    return backoff(supervisor.cooldown_minutes, earlier_interruptions)


def _record(harness: Harness, step: Step, error: Exception) -> IdeaEnded | None:
    crashed = not isinstance(error, HiroError)
    with harness.ledger.writing() as book:
        earlier = book.pipeline().interruption
        book.append(
            StepInterrupted(
                step=str(step),
                cause=clip(one_line(f"{type(error).__name__}: {error}" if crashed else str(error)), 600),
                retry_seconds=retry_seconds(
                    harness, earlier.times if earlier and earlier.latest.step == str(step) else 0
                ),
                needs_person=isinstance(error, Obstruction) or not (crashed or isinstance(error, Outage)),
                crashed=crashed or isinstance(error, Snag),
            )
        )
        facts = Facts(book.pipeline(), tuple(book.active()), None, None, None)
        book.append(*(endings := after_crash(facts, step.idea_id)))
    return next(iter(endings), None)
