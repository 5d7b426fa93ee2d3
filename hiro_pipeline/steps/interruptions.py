"""Recording why a step could not finish, so that it is tried again later and `hiro status` can say why."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce

from hiro_pipeline.lifecycle.events import IdeaEnded, StepInterrupted
from hiro_pipeline.lifecycle.retries import after_crash
from hiro_pipeline.lifecycle.scheduler import Facts, backoff
from hiro_pipeline.lifecycle.steps import Step
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import (
    AskOperator,
    HiroError,
    NotAllowed,
    RetryLater,
    RetryOrSetAside,
    TakeNextIdea,
    as_outages,
)
from hiro_pipeline.records.policy import SupervisorPolicy
from hiro_pipeline.records.privacy import private_inputs
from hiro_pipeline.records.redaction import Redaction
from hiro_pipeline.records.text import clip, one_line


@contextmanager
def recording_interruptions(project: Project, step: Step) -> Iterator[None]:
    try:
        with _redacting_errors(project, step), as_outages():
            yield
    except NotAllowed:
        raise
    except Exception as error:
        if ending := record_interruption(project, step, error):
            raise TakeNextIdea(f"{ending.idea_id} is set aside. {ending.reason}") from error
        raise


@contextmanager
def _redacting_errors(project: Project, step: Step) -> Iterator[None]:
    """An error goes on to the terminal and to Dagster's logs, and may quote whatever the step had in hand."""
    try:
        yield
    except Exception as error:
        redactions: list[Redaction] = [project.secrets]
        with suppress(HiroError, OSError), project.ledger.reading() as ledger:
            redactions += [
                private_inputs(ledger.submission(idea).idea) for idea in ledger.named([step.idea_id])
            ]
        told = str(error) if isinstance(error, HiroError) else "".join(traceback.format_exception(error))
        masked = reduce(lambda text, redaction: redaction.prose(text), redactions, told)
        if masked == told:
            raise
        if isinstance(error, HiroError):
            error.args = (masked,)
            raise error from None
        raise RuntimeError(masked) from None


def record_interruption(project: Project, step: Step, error: Exception) -> IdeaEnded | None:
    """Gives the idea's ending, where this was one failure too many."""
    # The ledger itself may be what is unavailable.
    with suppress(HiroError, OSError):
        return _record(project, step, error)
    return None


def retry_seconds(project: Project, earlier_interruptions: int) -> float:
    supervisor = SupervisorPolicy()
    with suppress(HiroError):
        supervisor = project.policy().supervisor
    return backoff(supervisor.cooldown_minutes, earlier_interruptions)


def _record(project: Project, step: Step, error: Exception) -> IdeaEnded | None:
    crashed = not isinstance(error, HiroError)
    with project.ledger.writing() as ledger:
        earlier = ledger.pipeline().interruptions.get(step.idea_id)
        ledger.append(
            StepInterrupted(
                step=str(step),
                cause=clip(one_line(f"{type(error).__name__}: {error}" if crashed else str(error)), 600),
                retry_seconds=retry_seconds(
                    project, earlier.times if earlier and earlier.step == step else 0
                ),
                needs_person=isinstance(error, AskOperator) or not (crashed or isinstance(error, RetryLater)),
                crashed=crashed or isinstance(error, RetryOrSetAside),
            )
        )
        facts = Facts(ledger.pipeline(), tuple(ledger.active()))
        ledger.append(*(endings := after_crash(facts, step.idea_id)))
    return next(iter(endings), None)
