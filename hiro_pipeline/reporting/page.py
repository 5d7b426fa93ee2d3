"""Writing the report: the review page's views in one file, with no buttons."""

from pathlib import Path

from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.project import Project
from hiro_pipeline.reporting.html.page import render
from hiro_pipeline.reporting.overview import overview_of, reported

_MOST_CARDS = 60


def write_report(project: Project, file: Path) -> None:
    overview = overview_of(project, _MOST_CARDS)
    items = reported(project, overview)
    write_whole(file, render("report", project, live=False, overview=overview, items=items))
