import re
from pathlib import Path

import duckdb
import pytest

from hiro_pipeline.records.errors import InputError
from hiro_pipeline.reporting.snapshot import write_snapshot
from hiro_pipeline_tests.reporting.nights import PEER, SECRET

MANUAL = (Path(__file__).parents[2] / "docs/report.md").read_text()


def query(file, sql):
    with duckdb.connect(file, read_only=True) as snapshot:
        return snapshot.execute(sql).fetchall()


@pytest.fixture(scope="module")
def snapshot(night, tmp_path_factory):
    write_snapshot(night.project, file := tmp_path_factory.mktemp("export") / "it's.duckdb")
    return file


def test_the_manual_names_every_view_and_column(target, tmp_path):
    write_snapshot(target.project, file := tmp_path / "empty.duckdb")
    rows = re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", MANUAL, re.MULTILINE)
    columns = "SELECT table_name, list(column_name ORDER BY ordinal_position) FROM information_schema.columns"

    found = query(file, f"{columns} WHERE table_schema = 'main' GROUP BY 1")

    assert dict(found) == {view: re.findall(r"\w+", names) for view, names in rows}


def test_the_file_has_the_format_of_duckdb_1_0(target, tmp_path):
    write_snapshot(target.project, file := tmp_path / "empty.duckdb")

    assert file.read_bytes()[8:20] == b"DUCK" + (64).to_bytes(8, "little")
    stored = query(file, "SELECT data_type FROM duckdb_columns() WHERE schema_name = 'hiro_snapshot'")
    assert stored and not [kind for (kind,) in stored if "[]" in kind]


@pytest.mark.slow
def test_the_manuals_queries_answer_their_questions(snapshot):
    stops, fixes, gains, files, blocked = (
        query(snapshot, sql) for sql in re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    )

    assert sorted(stops) == [("incident_reproduces", 1), ("patch_applies", 1), ("safety", 1)]
    assert [(title, stayed) for title, _, stayed in fixes] == [("Day 30 is charged", True)]
    assert sorted(gains) == [("cents", 1, "public", 0), ("fee", 1, "public", 0)]
    assert files[0] == ("shop.py", 3)
    assert [row[:2] for row in blocked] == [("stale", "patch_application")]


@pytest.mark.slow
def test_it_agrees_with_git_and_holds_no_private_case_or_peer(night, snapshot):
    everything = str([query(snapshot, f"FROM hiro_snapshot.{table}") for table in ("stories", "events")])

    assert query(snapshot, "SELECT commit_id FROM promotions") == [(night.head,)]
    assert query(snapshot, "SELECT body FROM ideas WHERE private") == [("[private]",)]
    assert str(SECRET) not in everything
    assert str(PEER) not in everything


def test_it_replaces_an_earlier_snapshot_and_nothing_else(target, tmp_path):
    write_snapshot(target.project, file := tmp_path / "hiro.duckdb")
    target.submit(title="Later")
    write_snapshot(target.project, file)
    assert query(file, "SELECT title FROM ideas") == [("Later",)]

    (notes := tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    (link := tmp_path / "link.duckdb").symlink_to(target.project.ledger.path)
    duckdb.connect(other := tmp_path / "other.duckdb").execute("CREATE TABLE ideas (id TEXT)").close()
    for kept in (notes, link, other, target.project.ledger.path):
        before = kept.read_bytes()
        with pytest.raises(InputError, match="another name"):
            write_snapshot(target.project, kept)
        assert kept.read_bytes() == before
