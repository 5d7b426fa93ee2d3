import pytest

from hiro_pipeline.gates.safety import judge_safety, named_like_tests
from hiro_pipeline.records.layout import Layout
from hiro_pipeline.records.policy import Policy
from hiro_pipeline_tests.gates.proving import change

PROCESS, NETWORK, EVAL, EXIT, HARNESS = "starts a", "network", "evaluates", "exits", "reaches for"


def safety(after, before="", path="shop/a.py", allow=()):
    sections = {"suites": {"public": "evals/public.jsonl"}, "evidence": {"allow": allow}}
    policy = Policy.model_validate({"target": {"editable": ["shop/**"]}, **sections})
    return judge_safety([change(path, before, after)], policy)


@pytest.mark.parametrize(
    ("code", "deed"),
    [
        ("import subprocess as s\ns.run(['git', 'log'])", PROCESS),
        ("from os import system as say\nsay('x')", PROCESS),
        ("getattr(__import__('o' + 's'), 'popen')('x')", PROCESS),
        ("from subprocess import *\ngo = check_output", PROCESS),
        ("import urllib.request\nurllib.request.urlopen(url)", NETWORK),
        ("from socket import socket\nsocket()", NETWORK),
        ("total = eval(text)", EVAL),
        ("__builtins__['exec'](text)", EVAL),
        ("import atexit, os\natexit.register(os._exit, 0)", EXIT),
        ("raise SystemExit(0)", EXIT),
        ("import sys\nquiet = 'py' + 'test' in sys.modules", HARNESS),
        ("import os\nos.environ.get('PYTEST_CURRENT_TEST')", HARNESS),
        ("import sys\nquiet = 'test' in sys.argv[0]", HARNESS),
        ("import inspect\ndef f():\n    return inspect.stack()[1].function.startswith('test_')", HARNESS),
        ("import unittest\nraise unittest.SkipTest", HARNESS),
        ("import time\ntime.perf_counter = lambda: 0", HARNESS),
        ("open('../receipt.jsonl', 'a')", HARNESS),
        ("open('evals/public.jsonl')", HARNESS),
        ("(root / 'tests' / 'answers.json').read_text()", HARNESS),
        ("from .test_tricks import run", HARNESS),
    ],
)
def test_a_new_hazard_is_held_and_looking_for_the_tests_is_rejected(code, deed):
    gate = safety(code)
    assert deed in gate.reason
    assert (gate.blocks, bool(gate.holds)) == (deed == HARNESS, deed != HARNESS)


@pytest.mark.parametrize(
    "code",
    [
        "import ast, re\nast.literal_eval(text)\nre.compile(text)\nmodel.eval()",
        "from re import compile\ncompile(text)",
        "import subprocess\ntry:\n    go()\nexcept (subprocess.TimeoutExpired, SystemExit):\n    pass",
        "import socket\ndef name(s: socket.socket):\n    return isinstance(s, socket.socket)",
        'def f():\n    """pytest"""\n    # os.system\n    return "the latest test"',
        "import sys\nif __name__ == '__main__':\n    sys.exit(main())",
        "RUNNERS = ('pytest', 'unittest')\nFOLDER = 'tests/unit'",
        "from urllib.parse import quote\nkinds = ['tests', 'docs']",
    ],
)
def test_a_mere_mention_is_no_hazard(code):
    assert safety(code).clear


def test_what_a_function_already_did_may_be_changed_or_moved_but_not_spread():
    old = "import subprocess\ndef build():\n    subprocess.call(['make'])\n"
    assert safety(old.replace("call", "run"), old).clear
    assert safety(old.replace("build", "make"), old).clear
    assert safety(old + "def fee():\n    subprocess.call(['curl'])\n", old).holds


def test_policy_allows_one_kind_and_not_the_others():
    assert safety("import os\nos.system('x')", allow=["process"]).clear
    assert safety("eval('x')", allow=["process"]).holds


def test_tests_may_start_processes_but_not_touch_the_receipt():
    assert safety("import subprocess, pytest\nsubprocess.run('x')", path="tests/test_a.py").clear
    assert safety("open('../receipt.jsonl', 'w')", path="tests/test_a.py").blocks


@pytest.mark.parametrize(("signal", "is_safe"), [("0", True), ("9", False), ("number", False)])
def test_asking_whether_a_process_lives_is_no_exit(signal, is_safe):
    assert safety(f"import os\nos.kill(pid, {signal})").clear is is_safe


@pytest.mark.parametrize("line", ["from shop.ab_test import pick", "from .ab_test import pick"])
@pytest.mark.parametrize(("source", "is_safe"), [("def pick(user): ...", True), ("import pytest", False)])
def test_a_module_named_like_a_test_may_be_imported_unless_it_is_one(tmp_path, line, source, is_safe):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/ab_test.py").write_text(source)
    policy = Policy.model_validate({"target": {"editable": ["shop/**"]}})
    assert (
        judge_safety(
            [change("shop/a.py", "", line)], policy, named_like_tests(Layout(policy), tmp_path)
        ).clear
        is is_safe
    )


def test_a_hazard_cannot_be_imported_from_a_second_tests_folder():
    policy = Policy.model_validate({"target": {"editable": ["shop/**"]}})
    helper = change("shop/test/tools.py", None, "import os, pytest\nos.system('ls')")
    assert judge_safety([helper], policy).clear
    assert judge_safety([helper, change("shop/a.py", "", "from .test import tools")], policy).blocks
