"""What can be shown without a worker."""

import os
import socket

import pytest

from hiro_pipeline.project import with_any_cluster
from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.records.layout import EXECUTABLE, FileChange
from hiro_pipeline.sandbox.cluster import REDIS
from hiro_pipeline.sandbox.cluster.orders import WorkerProfile, pack, unpack
from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline_tests.cluster.machines import certificate, redis_server, remote, what_is_missing
from hiro_pipeline_tests.runners import make_runner, make_tree

PROFILE = WorkerProfile(pipeline_code="a", python="3.12", packages={"pytest-8.0"}, variables={"KEY": "1"})


def test_an_archive_depends_on_content_alone_and_keeps_all_of_it(tmp_path):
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


def test_a_worker_can_tell_the_changes_from_the_export(tmp_path):
    changes = FileChange("a.c", b"old", b"\xff", mode_after=EXECUTABLE), FileChange("b.c", b"", None)
    tree = make_tree(tmp_path / "one", {"a.c": "old", "b.c": ""}).changed(changes)

    copy = unpack(pack(tree), tmp_path / "copy")

    assert (copy.changes, (copy.export / "a.c").read_bytes()) == (changes, b"old")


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
    assert PROFILE.difference_from(PROFILE) is None
    assert told in PROFILE.model_copy(update=change).difference_from(PROFILE)


@pytest.mark.parametrize(
    ("running", "lost"),
    [
        ({"north": ["ours"], "south": []}, False),
        ({"north": ["theirs"]}, False),
        ({"north": ["theirs"], "south": []}, True),
        ({}, True),
    ],
)
def test_a_task_that_only_waits_its_turn_is_not_lost(running, lost):
    coordinator = pytest.importorskip("hiro_pipeline.sandbox.cluster.coordinator")
    assert coordinator.is_lost("ours", running) is lost


def test_one_machine_is_the_default(target):
    assert with_any_cluster(target.project) is target.project


@pytest.mark.parametrize(
    "address",
    [
        "mysql://:hunter2@127.0.0.1",
        "redis://:hunter2@127.0.0.1:port",
        "redis://:hunter2@127.0.0.1/first",
        "redis://:hunter2@127.0.0.1?ssl_ca_certs=ca.pem",
        "rediss://:hunter2@127.0.0.1?ssl_cert_reqs=none",
        "rediss://:hunter2@127.0.0.1?ssl_check_hostname=false",
    ],
)
def test_a_bad_address_is_refused_without_being_shown(target, monkeypatch, address):
    monkeypatch.setenv(REDIS, address)

    with pytest.raises(InputError, match=REDIS) as refusal:
        with_any_cluster(target.project)
    assert "hunter2" not in str(refusal.value)


def test_a_broker_that_is_down_is_an_outage(tmp_path, monkeypatch):
    pytest.importorskip("celery")
    runner = make_runner(tmp_path)
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv(REDIS, f"redis://:hunter2@127.0.0.1:{never_listening.getsockname()[1]}")

        with pytest.raises(RetryLater, match=REDIS) as outage:
            remote(runner).tests(make_tree(tmp_path, {}), Selection([]))
    assert "hunter2" not in str(outage.value)


@pytest.mark.skipif(bool(what_is_missing()), reason=f"needs {what_is_missing()}")
@pytest.mark.parametrize(
    ("certified_as", "authority", "cause"),
    [
        ("IP:127.0.0.1", "the system's", "self.signed"),
        ("IP:127.0.0.1", "another", "self.signed"),
        ("DNS:elsewhere.invalid", "its own", "mismatch"),
    ],
)
def test_both_clients_refuse_a_bad_certificate(tmp_path, monkeypatch, certified_as, authority, cause):
    from hiro_pipeline.sandbox.cluster.broker import connected

    with redis_server(certified_as) as address:
        bare = address.partition("?")[0]
        other = f"{bare}?ssl_ca_certs={certificate(tmp_path, certified_as)}"
        monkeypatch.setenv(REDIS, {"the system's": bare, "another": other, "its own": address}[authority])

        with pytest.raises(RetryLater, match=cause), connected():
            pass
        # Celery makes connections of its own, which the first refusal would never let it try.
        monkeypatch.setattr("redis.Redis.ping", lambda self: True)
        with pytest.raises(RetryLater, match=cause), connected() as broker:
            broker.celery.connection_for_write().ensure_connection(
                max_retries=0
            ).default_channel.client.time()
