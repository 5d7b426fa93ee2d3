import pytest

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.model.answers import write_answer
from hiro_pipeline.records.building import BuildTask, Failure, Proposal, Reflection, Strategy, Try
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.verdicts import Category, Judgement, Obstacle
from hiro_pipeline.selftest.scripted_server import Reply, completion, scripted_server
from hiro_pipeline_tests.builders.attempts import (
    FIX,
    GOOD_ANSWER,
    REPORT,
    SHOP,
    TEST,
    WORDS_ONLY,
    Attempt,
    in_turn,
    model_at,
    prompt_of,
    prompts,
)

CROWDED = SHOP | {
    f"shop/late_fee_{number}.py": f"def late_fee_{number}(days):\n" + "    days += 1  # 支払い\n" * 40
    for number in range(40)
}


def prompt_for(root, task, files=SHOP, settings=(), **sections):
    with scripted_server(in_turn("")) as server:
        Attempt(root, model_at(server, **dict(settings)), files, **sections).propose(task)
    return prompts(server)[0]


def reflection(text):
    failure = Failure(
        gate="regression",
        category=Category.CONSTRUCTION_FAILURE,
        obstacle=Obstacle.BROKEN_TESTS,
        reason=f"reason {text}",
        detail=f"detail {text}",
        fingerprint="f",
    )
    return Reflection(
        attempt=1,
        stage="evaluation",
        failure=failure,
        baseline_excerpt=f"baseline {text}",
        candidate_excerpt=f"candidate {text}",
        progress="It got further.",
        next_strategy=Strategy.CORRECT_EDIT,
        changed_files=("shop/fees.py",),
        patch_excerpt=f"patch {text}",
    )


def test_a_good_answer_becomes_the_patch_and_the_exchange_is_kept(tmp_path):
    answer = write_answer("Day 30 is on time.", FIX, TEST)
    usage = {"prompt_tokens": 900, "completion_tokens": 60}
    with scripted_server(in_turn(completion(answer, usage=usage))) as server:
        attempt = Attempt(tmp_path, model_at(server))
        proposal = attempt.propose(WORDS_ONLY)
    assert (proposal.summary, proposal.obstacle) == ("Day 30 is on time.", None)
    assert set(attempt.changed) == {"shop/fees.py", "tests/test_fees.py"}
    [exchange] = proposal.exchanges
    assert (exchange.prompt, exchange.answer) == (prompts(server)[0], answer)
    assert (exchange.prompt_tokens, exchange.answer_tokens) == (900, 60)


@pytest.mark.parametrize(
    ("reply", "obstacle"),
    [
        ("Certainly! The bug is the comparison.", Obstacle.MALFORMED_PLAN),
        (completion(None), Obstacle.EMPTY_PLAN),
        (completion(GOOD_ANSWER, "length"), Obstacle.CUT_OFF),
        (Reply(400, {"error": {"code": "context_length_exceeded"}}), Obstacle.CONTEXT_OVERFLOW),
    ],
)
def test_after_an_unusable_answer_the_fix_and_the_test_are_asked_for_apart(tmp_path, reply, obstacle):
    fix = "```python\ndef late_fee(days):\n    return 500 if days > 30 else 0\n```"
    with scripted_server(in_turn(reply, fix, f"```python\n{TEST.text}\n```")) as server:
        attempt = Attempt(tmp_path, model_at(server))
        assert (attempt.propose(WORDS_ONLY).obstacle, attempt.changed) == (obstacle, {})
        assert attempt.propose(WORDS_ONLY).summary == WORDS_ONLY.title
    _, for_fix, for_test = prompts(server)
    assert "@@@" not in for_fix + for_test
    assert ["test_a_prompt_payment_is_free" in prompt for prompt in (for_fix, for_test)] == [False, True]
    assert "days > 30" in attempt.changed["shop/fees.py"]
    assert attempt.changed["tests/test_fees.py"].endswith(f"== 0\n\n\n{TEST.text}\n")


@pytest.mark.parametrize(
    ("pages", "is_plain"),
    [
        ({"/api/ps": {"models": [{"name": "small:latest", "details": {"parameter_size": "1.7B"}}]}}, True),
        ({"/api/ps": {"models": [{"name": "small:latest", "details": {"parameter_size": "30.5B"}}]}}, False),
        ({"/v1/models": {"data": [{"id": "small", "meta": {"n_params": 135_000_000}}]}}, True),
        ({}, False),
    ],
)
def test_a_model_that_is_known_to_be_small_gets_the_plain_question_at_once(tmp_path, pages, is_plain):
    with scripted_server(in_turn(""), pages) as server:
        Attempt(tmp_path, model_at(server)).propose()
    assert ("@@@" not in prompts(server)[0]) is is_plain


def test_with_no_function_to_ask_about_the_format_is_asked_for_again_but_the_fix_alone(tmp_path):
    files = {"shop/fees.py": "LATE_FEE_DAY = 29\n"}
    fix = Edit(Operation.MODIFY, "shop/fees.py", "30", "29")
    with scripted_server(in_turn("Hmm.", write_answer("", fix), "")) as server:
        attempt = Attempt(tmp_path, model_at(server), files)
        attempt.propose(WORDS_ONLY)
        attempt.propose(WORDS_ONLY)
    _, for_fix, for_test = prompts(server)
    assert "you will be asked for the test next" in for_fix
    assert "+LATE_FEE_DAY = 30" in for_test


def test_the_search_goes_first_and_the_model_gets_what_it_cannot_fix(tmp_path):
    def incident(expected):
        case = Case(call="shop.fees:late_fee", args=[30], expect={"equals": expected})
        return BuildTask(title="Day 30", replay=[case])

    with scripted_server(in_turn(GOOD_ANSWER, GOOD_ANSWER)) as server:
        easy, hard = (Attempt(tmp_path / name, model_at(server, search_first=True)) for name in "ab")
        assert (easy.propose(incident(0)).obstacle, server.requests) == (None, [])
        assert list(easy.changed) == ["shop/fees.py"]
        # The gates stopped the search's edit, or there would be no second try.
        assert easy.propose(incident(0)).exchanges
        proposal = hard.propose(incident("a letter"))
    assert (proposal.summary, bool(proposal.searched)) == ("Day 30 is still on time.", True)


def test_a_fix_outlives_one_unusable_answer_about_its_test(tmp_path):
    with scripted_server(in_turn(GOOD_ANSWER, "Hmm.", write_answer("", TEST))) as server:
        attempt = Attempt(tmp_path, model_at(server))
        assert (attempt.propose(WORDS_ONLY).obstacle, attempt.changed) == (Obstacle.MALFORMED_PLAN, {})
        assert attempt.propose(WORDS_ONLY).obstacle is None
    assert set(attempt.changed) == {"shop/fees.py", "tests/test_fees.py"}


def test_a_changelog_entry_that_comes_again_with_the_test_is_made_once(tmp_path):
    entry = Edit(Operation.APPEND, "CHANGELOG.md", "- Day 30 is on time.")
    with scripted_server(in_turn(write_answer("", FIX, entry), write_answer("", FIX, entry, TEST))) as server:
        attempt = Attempt(tmp_path, model_at(server), SHOP | {"CHANGELOG.md": ""})
        attempt.propose(WORDS_ONLY)
    assert attempt.changed["CHANGELOG.md"] == "- Day 30 is on time.\n"


@pytest.mark.parametrize("is_new", [False, True])
def test_a_fix_in_a_module_named_like_a_test_still_needs_its_test(tmp_path, is_new):
    path, text = "shop/ab_test.py", "def bucket(user):\n    return user % 2"
    fix = Edit(Operation.CREATE if is_new else Operation.APPEND, path, text)
    with scripted_server(in_turn(write_answer("", fix), write_answer("", fix, TEST))) as server:
        attempt = Attempt(tmp_path, model_at(server), SHOP if is_new else SHOP | {path: ""})
        attempt.propose(WORDS_ONLY)
    assert set(attempt.changed) == {path, "tests/test_fees.py"}
    assert attempt.changed[path] == f"{text}\n"


def test_one_stale_edit_undoes_all_and_the_next_prompt_quotes_the_nearest_text(tmp_path):
    stale = Edit(Operation.MODIFY, "shop/stock.py", "return 1", "return weekly_sale * 2")
    with scripted_server(in_turn(write_answer("", FIX, stale), "")) as server:
        attempt = Attempt(tmp_path, model_at(server))
        assert (attempt.propose().obstacle, attempt.changed) == (Obstacle.STALE_ANCHOR, {})
        attempt.propose()
    assert "at line 2, is:\n    return weekly_sales * 2" in prompts(server)[1]


def test_the_prompt_after_a_failed_edit_starts_as_the_first_did_for_the_servers_cache(tmp_path):
    with scripted_server(in_turn(GOOD_ANSWER, GOOD_ANSWER)) as server:
        attempt = Attempt(tmp_path, model_at(server))
        attempt.propose()
        attempt.propose()
    first, second = prompts(server)
    assert second.startswith(first.partition("# Task")[0].strip())


def test_the_model_can_ask_for_code_but_not_for_ever(tmp_path):
    wish = "@@@ show shop/stock.py::reorder_level\n@@@ show no_such_thing"
    with scripted_server(in_turn(wish, wish, wish)) as server:
        proposal = Attempt(tmp_path, model_at(server)).propose()
    first, second, third = prompts(server)
    assert ["weekly_sales * 2" in prompt for prompt in (first, second)] == [False, True]
    assert "You asked for no_such_thing, but there is no such code" in second
    assert "You cannot ask for more code now." in third
    assert (proposal.obstacle, len(proposal.exchanges)) == (Obstacle.EMPTY_PLAN, 3)


def test_a_window_that_the_server_keeps_quiet_about_overflows_only_once(tmp_path):
    def small(request):
        fits = len(prompt_of(request).encode()) / 3.5 + request["max_tokens"] <= 4096
        return GOOD_ANSWER if fits else Reply(400, {"error": {"code": "context_length_exceeded"}})

    with scripted_server(small) as server:
        attempt = Attempt(tmp_path, model_at(server), CROWDED)
        assert [attempt.propose().obstacle for _ in range(2)] == [Obstacle.CONTEXT_OVERFLOW, None]


@pytest.mark.parametrize("window", [2048, 4096, 8192])
def test_however_much_there_is_to_say_the_prompt_leaves_room_for_an_answer(tmp_path, window):
    flood = "late fee 支払い " * 5000
    failed = Try(
        proposal=Proposal(summary=flood), diff=flood, gates=(Judgement.failed(flood, flood).named("replay"),)
    )
    task = BuildTask(
        title="late_fee is wrong",
        body=flood,
        needs_test=True,
        notes=(flood,),
        reflections=(reflection(flood),) * 3,
        tries=(failed,) * 4,
    )
    files = CROWDED | {".hiro/builder/guidance.md": flood}
    prompt = prompt_for(tmp_path, task, files, {"context_tokens": window})
    assert len(prompt.encode()) / 3.3 < window * 0.7
    assert "return 500 if days >= 30 else 0" in prompt
    assert prompt.splitlines()[-1].startswith("Answer in the @@@ format.")


def test_the_prompt_holds_the_notes_the_reflection_and_the_strategy(tmp_path):
    told = {"notes": ("Mind {{ leap }} years.",), "reflections": (reflection("text"),)}
    prompt = prompt_for(tmp_path, REPORT.model_copy(update={**told, "strategy": Strategy.MECHANISM_REVISION}))
    parts = [f"{part} text" for part in ("reason", "detail", "baseline", "candidate", "patch")]
    assert [
        part for part in (*parts, "Mind {{ leap }} years.", "Work it out afresh") if part not in prompt
    ] == []


def test_a_replay_leads_to_code_that_nothing_names_and_says_what_the_result_lacks(tmp_path):
    files = CROWDED | {
        "shop/front.py": """
            from importlib import import_module

            def label(order):
                return getattr(import_module("shop." + "zz"), "q" + "q")(order)
            """,
        "shop/zz.py": "def qq(x):\n    return str(len(x))\n",
    }
    case = Case(call="shop.front:label", args=[{"town": "Leeds"}], expect={"contains": "Leeds"})
    prompt = prompt_for(tmp_path, BuildTask(title="Labels are wrong", replay=[case]), files)
    assert "return str(len(x))" in prompt
    assert "The result lacks 'Leeds'. It is in argument 1['town']" in prompt


def test_a_secret_that_the_target_gives_back_stays_out_of_the_prompt(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "not-a-real-key-0123")
    files = {"shop.py": "import os\n\ndef settings():\n    return {'key': os.environ['SHOP_KEY']}\n"}
    task = BuildTask(title="Wrong key", replay=[Case(call="shop:settings", expect={"equals": {"key": ""}})])
    prompt = prompt_for(tmp_path, task, files, sandbox={"pass_env": ["SHOP_KEY"]})
    assert "result['key'] is '[SHOP_KEY]'" in prompt
    assert "not-a-real-key" not in prompt


def test_a_carried_file_stays_out_of_the_prompt(tmp_path):
    files = SHOP | {"shop/local.py": "late_fee_password = 'not-for-the-model'\n"}
    target = {"editable": ["shop/**"], "carry": ["shop/local.py"]}
    assert "not-for-the-model" in prompt_for(tmp_path / "tracked", REPORT, files)
    assert "not-for-the-model" not in prompt_for(tmp_path / "carried", REPORT, files, target=target)


def test_the_kit_that_a_repair_writes_reaches_the_next_builder(tmp_path):
    kit = {
        ".hiro/builder/guidance.md": "Money is in pence.",
        ".hiro/builder/examples/one.md": "A worked answer.",
        ".hiro/builder/context.txt": "# hints\nlate, overdue -> shop/stock.py::reorder_level",
    }
    edits = [Edit(Operation.CREATE, path, text) for path, text in kit.items()]
    with scripted_server(in_turn(write_answer("Add a kit.", *edits))) as server:
        repair = Attempt(tmp_path / "repair", model_at(server))
        repair.propose(BuildTask(title="Anchors keep going stale", repair=True))
    assert "Edit only files under .hiro/builder/" in prompts(server)[0]
    without, given = (
        prompt_for(tmp_path / "a", REPORT),
        prompt_for(tmp_path / "b", REPORT, SHOP | repair.changed),
    )
    for part in ("Money is in pence.", "A worked answer.", "weekly_sales * 2"):
        assert (part in without, part in given) == (False, True)
