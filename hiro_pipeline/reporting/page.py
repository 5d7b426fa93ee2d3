"""Writing the report page."""

from pathlib import Path

from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.project import Project
from hiro_pipeline.reporting.html.page import render_page
from hiro_pipeline.reporting.overview import overview_of


def write_report(project: Project, file: Path) -> None:
    write_whole(file, render_page(overview_of(project)).encode(errors="replace"))
