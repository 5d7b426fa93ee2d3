"""What can be shown without a server."""

import os
import socket

import pytest

from hiro_pipeline.defs.cluster.orders import Outfit
from hiro_pipeline.defs.cluster.parcels import pack, unpack
from hiro_pipeline.defs.cluster.switch import POSTGRES, REDIS, with_any_cluster
from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline_tests.runners import make_runner, make_tree

OUTFIT = Outfit(pipeline_code="a", python="3.12", packages={"pytest-8.0"}, variables={"KEY": "1"})


def test_a_parcel_depends_on_content_alone_and_keeps_all_of_it(tmp_path):
    files = {"dé jà/vu.bin": b"\0\xff\r\n", "run": "#!/bin/sh\n"}
    one, other = (
        make_tree(tmp_path / "one", files),
        make_tree(tmp_path / "other", dict(reversed(files.items()))),
    )
    for tree in (one, other):
        (tree.export / "run").chmod(0o755)
        (tree.export / "link").symlink_to("../elsewhere")
    os.utime(one.export / "run", (1, 1))

    copy = unpack(pack(one), tmp_path / "copy")

    assert pack(one) == pack(other) == pack(copy)
    assert (copy.export / "dé jà/vu.bin").read_bytes() == b"\0\xff\r\n"
    assert str((copy.export / "link").readlink()) == "../elsewhere"
    assert (copy.export / "run").stat().st_mode & 0o100


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"pipeline_code": "b"}, "another version of Hiro"),
        ({"python": "3.13"}, "Python 3.13, and the coordinator 3.12"),
        ({"packages": {"pytest-9.0"}}, "pytest-9.0"),
        ({"variables": {}}, "value of KEY"),
    ],
)
def test_a_worker_is_told_how_it_differs(change, told):
    assert OUTFIT.difference_from(OUTFIT) is None
    assert told in OUTFIT.model_copy(update=change).difference_from(OUTFIT)


@pytest.mark.parametrize(
    ("running", "astray"),
    [
        ({"north": ["ours"], "south": []}, False),
        ({"north": ["theirs"]}, False),
        ({"north": ["theirs"], "south": []}, True),
        ({}, True),
    ],
)
def test_a_task_that_only_waits_its_turn_is_not_astray(running, astray):
    delivery = pytest.importorskip("hiro_pipeline.defs.cluster.delivery")
    assert delivery.is_astray("ours", running) is astray


def test_one_machine_is_the_default(target):
    assert with_any_cluster(target.project) is target.project


@pytest.mark.parametrize("address", ["", "mysql://127.0.0.1", "postgresql://u:hunter2@127.0.0.1:port"])
def test_half_a_cluster_is_refused_without_showing_the_address(target, monkeypatch, address):
    monkeypatch.setenv(REDIS, "redis://127.0.0.1")
    monkeypatch.setenv(POSTGRES, address)

    with pytest.raises(InputError, match=POSTGRES) as refusal:
        with_any_cluster(target.project)
    assert "hunter2" not in str(refusal.value)


def test_a_broker_that_is_down_is_an_outage(tmp_path, monkeypatch):
    remote_lab = pytest.importorskip("hiro_pipeline.defs.cluster.remote_lab")
    runner = make_runner(tmp_path)
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv(REDIS, f"redis://:hunter2@127.0.0.1:{never_listening.getsockname()[1]}")

        with pytest.raises(RetryLater, match=REDIS) as outage:
            remote_lab.RemoteRunner(runner.policy, runner.sandbox).tests(
                make_tree(tmp_path, {}), Selection([])
            )
    assert "hunter2" not in str(outage.value)
