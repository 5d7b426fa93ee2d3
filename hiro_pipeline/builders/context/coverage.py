"""Which production lines the failing calls run."""

import time
from collections import defaultdict
from collections.abc import Sequence

from hiro_pipeline.builders.context.ranking import Executed
from hiro_pipeline.builders.interface import BuildFolder
from hiro_pipeline.builders.templates.edit_runner import EditRunner
from hiro_pipeline.records.cases import Case

_CPU_SECONDS_EACH, _SECONDS_IN_ALL = 2, 60


def lines_run_by(cases: Sequence[Case], build_folder: BuildFolder) -> Executed:
    """Only a clue: a call that is cut short gives the lines that it reached."""
    calls = [(case.inputs(), _CPU_SECONDS_EACH) for case in cases]
    [results] = EditRunner(build_folder, time.monotonic() + _SECONDS_IN_ALL).run([None], calls, trace=True)
    lines = defaultdict(set)
    for result in results:
        for covered in result.coverage:
            lines[covered.path].add(covered.line)
    return lines
