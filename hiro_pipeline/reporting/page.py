"""Writing the report page."""

from pathlib import Path

from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.reporting.html.page import render_page
from hiro_pipeline.reporting.overview import overview_of
from hiro_pipeline.stages.harness import Harness


def write_report(harness: Harness, file: Path) -> None:
    write_whole(file, render_page(overview_of(harness)).encode(errors="replace"))
