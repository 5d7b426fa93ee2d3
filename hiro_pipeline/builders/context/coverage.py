"""Which production lines the failing calls run."""

import time
from collections import defaultdict
from collections.abc import Sequence

from hiro_pipeline.builders.context.ranking import Executed
from hiro_pipeline.builders.interface import Workshop
from hiro_pipeline.builders.templates.trials import Trials
from hiro_pipeline.domain.cases import Case

_CPU_SECONDS_EACH, _SECONDS_IN_ALL = 2, 60


def lines_run_by(cases: Sequence[Case], workshop: Workshop) -> Executed:
    """Only a clue: a call that is cut short gives the lines that it reached."""
    calls = [(case.inputs(), _CPU_SECONDS_EACH) for case in cases]
    [results] = Trials(workshop, time.monotonic() + _SECONDS_IN_ALL).run([None], calls, trace=True)
    lines = defaultdict(set)
    for result in results:
        for footprint in result.footprints:
            lines[footprint.path].add(footprint.line)
    return lines
