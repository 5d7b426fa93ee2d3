"""The dialects of llama.cpp, Ollama, vLLM, LM Studio and OpenAI."""

import json
import socket
import threading
from contextlib import suppress
from itertools import chain, repeat

import pytest
from pydantic import ValidationError

from hiro_pipeline.builders.interface import Unusable, make_builder
from hiro_pipeline.builders.model.answers import parse_answer, write_answer
from hiro_pipeline.builders.model.client import GREETING, Client
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.verdicts import Obstacle
from hiro_pipeline.selftest.scripted_server import Events, Reply, completion, delta, scripted_server
from hiro_pipeline_tests.builders.attempts import FIX, GOOD_ANSWER, TEST, in_turn, model_at, prompt_of

LONG_PROMPT = "word " * 3400


def client_of(server, **settings):
    return Client(BuilderPolicy(**model_at(server, **settings)))


def client_at(listener, **settings):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    return Client(BuilderPolicy(kind="model", base_url=url, model="small", **settings))


def obstacle_to(client, prompt="Fix it."):
    with pytest.raises(Unusable) as caught:
        client.ask(prompt)
    return caught.value.obstacle


def saying(finish_reason="stop", **message):
    return Reply(200, {"choices": [{"message": message, "finish_reason": finish_reason}]})


@pytest.mark.parametrize(
    "pages",
    [
        {"/props": {"default_generation_settings": {"n_ctx": 6000}}},
        {
            "/api/ps": {
                "models": [
                    {"name": "big", "context_length": 9},
                    {"name": "small:latest", "context_length": 6000},
                ]
            }
        },
        {"/v1/models": {"data": [{"id": "big", "max_model_len": 9}, {"id": "small", "max_model_len": 6000}]}},
        {
            "/api/v1/models": {
                "models": [{"key": "small", "loaded_instances": [{"config": {"context_length": 6000}}]}]
            }
        },
        {"/v1/models": {"data": [{"id": "small", "context_length": 6000}]}},
        {
            "/props": {"role": "router", "default_generation_settings": {"n_ctx": 0}},
            "/props?model=small": {"default_generation_settings": {"n_ctx": 6000}},
        },
    ],
    ids=["llama.cpp", "Ollama", "vLLM", "LM Studio", "OpenRouter", "llama.cpp as a router"],
)
def test_the_server_is_asked_for_its_context_and_a_setting_can_only_lower_it(pages):
    with scripted_server(in_turn(), pages) as server:
        windows = [client_of(server, context_tokens=size).window.tokens for size in (None, 4000, 32_000)]
    assert windows == [6000, 4000, 6000]


def test_a_model_that_is_not_loaded_is_loaded_to_learn_its_context():
    pages = {"/api/ps": {"models": []}}

    def load(request):
        pages["/api/ps"] = {"models": [{"name": "small", "context_length": 4096}]}
        return "OK"

    with scripted_server(load, pages) as server:
        assert client_of(server).window.tokens == 4096


def test_the_doctor_says_when_the_context_is_only_assumed(tmp_path):
    with scripted_server(in_turn(), {"/props": ["unexpected"], "/v1/models": {"data": 3}}) as server:
        guessed = make_builder(BuilderPolicy(**model_at(server))).check(tmp_path)
        told = make_builder(BuilderPolicy(**model_at(server, context_tokens=128_000))).check(tmp_path)
    assert "8192 tokens (assumed" in guessed
    assert told.endswith("128000 tokens")


def test_a_context_too_small_for_any_prompt_is_an_outage():
    pages = {"/props": {"default_generation_settings": {"n_ctx": 512}}}
    overflow = Reply(400, {"error": {"type": "exceed_context_size_error", "n_ctx": 512}})
    for told in (scripted_server(in_turn(), pages), scripted_server(in_turn(overflow))):
        with told as server, pytest.raises(RetryLater, match="512 tokens; give it 2048"):
            client_of(server).ask("Fix it.")


def test_a_503_about_the_context_is_an_outage_only_if_the_model_is_unavailable_too():
    unavailable = Reply(503, {"error": "Loading model"})
    pages = {"/props": unavailable}

    def finish_loading(request):
        pages["/props"] = {"default_generation_settings": {"n_ctx": 4096}}
        return "OK"

    with (
        scripted_server(lambda request: unavailable, pages) as server,
        pytest.raises(RetryLater, match="ready"),
    ):
        client_of(server).ask("Fix it.")
    with scripted_server(in_turn("Done."), pages) as gateway:
        assert client_of(gateway).ask("Fix it.") == "Done."
    with scripted_server(finish_loading, pages) as server:
        assert client_of(server).window.tokens == 4096


OVERFLOWS = {
    "llama.cpp": Reply(
        400, {"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}}
    ),
    "llama.cpp as 500": Reply(500, {"error": {"message": "Context size has been exceeded."}}),
    "Ollama": completion("I see no task here.", usage={"prompt_tokens": 2048}),
    "vLLM": Reply(400, {"object": "error", "message": "This model's maximum context length is 4096 tokens."}),
    "LM Studio": Reply(400, {"error": "The model is loaded with context length of only 4096 tokens"}),
    "LM Studio as 200": Reply(
        200, {"error": "The number of tokens to keep is greater than the context length"}
    ),
    "OpenAI": Reply(400, {"error": {"code": "context_length_exceeded", "message": "Shorten the input."}}),
    "OpenAI as 429": Reply(429, {"error": {"message": "Request too large for small on tokens per min"}}),
}


@pytest.mark.parametrize("name", OVERFLOWS)
def test_an_overflow_is_named_and_teaches_the_real_window(name):
    with scripted_server(lambda request: OVERFLOWS[name]) as server:
        client = client_of(server)
        assert obstacle_to(client, LONG_PROMPT) is Obstacle.CONTEXT_OVERFLOW
    assert client.window.tokens == 4096


@pytest.mark.parametrize("counted", [12, 3400])
def test_neither_a_cached_prompt_nor_a_good_tokenizer_is_taken_for_truncation(counted):
    with scripted_server(in_turn(completion("Done.", usage={"prompt_tokens": counted}))) as server:
        assert client_of(server).ask(LONG_PROMPT) == "Done."


def test_a_costly_tokenizer_shortens_the_next_prompt():
    with scripted_server(in_turn(completion("Done.", usage={"prompt_tokens": 8000}))) as server:
        client = client_of(server)
        client.ask(LONG_PROMPT)
    assert client.window.prompt_bytes < len(LONG_PROMPT) * 0.7


def test_the_prompt_and_the_cap_on_its_answer_fit_the_window_together():
    with scripted_server(in_turn("Done.")) as server:
        client_of(server, context_tokens=8192).ask(LONG_PROMPT)
    assert 2000 < server.requests[0]["max_tokens"] <= 8192 - len(LONG_PROMPT) / 3


def test_the_cap_takes_its_newer_name_only_where_the_server_insists():
    def openai(request):
        message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return Reply(400, {"error": {"message": message}}) if "max_tokens" in request else "Done."

    with scripted_server(openai) as server:
        client = client_of(server)
        assert [client.ask("One."), client.ask("Two.")] == ["Done.", "Done."]
    assert ["max_completion_tokens" in request for request in server.requests] == [False, True, True]


def test_a_request_holds_nothing_that_the_user_did_not_ask_for():
    with scripted_server(in_turn("Done.", "Done.")) as server:
        client_of(server).ask("Fix it.")
        client_of(server, body={"chat_template_kwargs": {"enable_thinking": False}}).ask("Fix it.")
    plain, extended = server.requests
    assert set(plain) == {"model", "messages", "max_tokens", "stream", "stream_options"}
    assert extended == {**plain, "chat_template_kwargs": {"enable_thinking": False}}


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (saying(content="final", reasoning_content="draft"), "final"),
        (saying(content="final", reasoning="draft"), "final"),
        (saying(content=[{"type": "text", "text": "final"}], reasoning="draft"), "final"),
        (saying(content="<think>draft</think>final"), "final"),
        (saying(content="draft\n</think>\n\nfinal"), "final"),
        (saying(content="a draft.</think>Final"), "Final"),
        (saying(content="[THINK]draft[/THINK]final"), "final"),
        (saying(content="<think>draft"), ""),
        (saying(content="", reasoning="@@@ summary draft\n@@@ summary final"), "@@@ summary final"),
    ],
)
def test_thinking_is_kept_on_record_but_is_not_the_answer(reply, answer):
    with scripted_server(in_turn(reply)) as server:
        client = client_of(server)
        assert client.ask("Fix it.").strip() == answer
    assert "draft" in client.exchanges[0].answer


@pytest.mark.parametrize("code", ['return text.split("</think>")[-1]', 'strip("<think>Hm.</think>Yes")'])
def test_an_edit_may_quote_a_thinking_tag(code):
    with scripted_server(in_turn(code)) as server:
        assert client_of(server).ask("Fix it.") == code


@pytest.mark.parametrize("content", [None, "", "@@@ modify shop/fees.py", f"{GOOD_ANSWER}\n@@@ app"])
def test_an_answer_that_was_cut_off_leaves_more_room_for_the_next(content):
    with scripted_server(in_turn(saying("length", content=content, reasoning="Let me see"))) as server:
        client = client_of(server, context_tokens=8192)
        room = client.window.prompt_bytes
        assert obstacle_to(client) is Obstacle.CUT_OFF
    assert client.window.prompt_bytes < room


def test_an_answer_that_the_policy_cut_off_takes_no_room_from_the_prompt():
    with scripted_server(in_turn(saying("length", content="Let me see"))) as server:
        client = client_of(server, answer_tokens=100)
        room = client.window.prompt_bytes
        assert obstacle_to(client) is Obstacle.CUT_OFF
    assert client.window.prompt_bytes == room


def test_a_model_that_thinks_past_its_cap_is_cut_off_and_not_down():
    message = "Could not finish the message because max_tokens or model output limit was reached."
    with scripted_server(lambda request: Reply(400, {"error": {"message": message}})) as server:
        client_of(server).greet()
        assert obstacle_to(client_of(server)) is Obstacle.CUT_OFF


def test_an_answer_that_loops_until_it_is_cut_off_is_still_used():
    looping = "\n\n".join([write_answer("Fix it.", FIX, TEST)] * 3)[:-20]
    with scripted_server(in_turn(saying("length", content=looping))) as server:
        assert parse_answer(client_of(server).ask("Fix it.")).edits == (FIX, TEST)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(503, {"error": {"message": "Loading model"}}), "not ready.*Loading model"),
        (Reply(429, {"error": "slow down"}, {"Retry-After": "3600"}), "busy"),
        (
            Reply(429, {"error": {"code": "insufficient_quota"}}, {"Retry-After": "0"}),
            "waiting will not clear",
        ),
        (Reply(401, {"error": "bad key"}), "api_key_env"),
        (Reply(200, {"error": {"code": 429, "message": "The provider is full"}}), "busy"),
        (Events([delta("@@@"), {"error": {"code": 502, "message": "The provider left"}}]), "busy"),
        (Events([delta("@@@ summary Half")]), "dropped the connection"),
        (Reply(404, {"error": "model 'small' not found"}), "builder.model"),
    ],
)
def test_a_server_that_cannot_serve_is_an_outage_with_its_remedy(reply, words):
    with scripted_server(lambda request: reply) as server, pytest.raises(RetryLater, match=words):
        client_of(server).ask("Fix it.")
    assert len(server.requests) == 1


def test_a_stream_is_put_together_wherever_its_pieces_end():
    events = [
        {"choices": [{"delta": {"reasoning": "draft"}}]},
        *map(delta, ["caf", "é \ud83d", "\ude00"]),
        delta("", "stop"),
        {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 50}},
    ]
    wire = ": waiting\r\n\r\n" + "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)
    with scripted_server(in_turn(Events(bytes([byte]) for byte in wire.encode()))) as server:
        client = client_of(server)
        assert client.ask("Fix it.") == "café 😀"
    [exchange] = client.exchanges
    assert ("draft" in exchange.answer, exchange.prompt_tokens, exchange.answer_tokens) == (True, 7, 43)


def test_an_endless_answer_is_stopped_and_its_complete_edits_are_used():
    def endless(start, refrain):
        return Events(map(delta, chain([start], repeat(refrain))))

    replies = endless(GOOD_ANSWER, "\nThat is the fix."), endless("@@@ append a.py", "\nx = 1")
    with scripted_server(in_turn(*replies)) as server:
        client = client_of(server, context_tokens=8192)
        room = client.window.prompt_bytes
        assert parse_answer(client.ask("Fix it.")).edits == (FIX,)
        assert obstacle_to(client) is Obstacle.CUT_OFF
    assert max(len(exchange.answer) for exchange in client.exchanges) < 1500
    assert client.window.prompt_bytes == room


def test_a_long_table_is_no_loop_and_its_progress_is_shown(monkeypatch):
    monkeypatch.setattr("hiro_pipeline.builders.model.client._PROGRESS_SECONDS", 0)
    table = "".join(f"    ({number}, 'the same words as in every other row'),\n" for number in range(200))
    with scripted_server(in_turn(Events([*map(delta, table.splitlines(True)), delta("", "stop")]))) as server:
        client, said = client_of(server), []
        client.say = said.append
        assert client.ask("Fix it.") == table
    assert f"has written {len(table):,} characters" in said[-1]


@pytest.mark.parametrize(("refused", "sent"), [("stream_options", {"stream"}), ("stream", set())])
def test_a_server_that_cannot_stream_is_asked_without(refused, sent):
    error = Reply(400, {"error": {"message": "That is not supported.", "param": refused}})
    with scripted_server(lambda request: error if refused in request else "Done.") as server:
        assert client_of(server).ask("Fix it.") == "Done."
    assert set(server.requests[-1]) - {"model", "messages", "max_tokens"} == sent


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "max_tokens is too large: 32768. This model supports at most 16384 completion tokens."),
        (400, "max_tokens must be less than or equal to 16384, which is less than the context_window"),
        (429, "Request too large for small on tokens per min: Limit 30000, Requested 38000"),
    ],
)
def test_a_hosted_model_has_room_to_think_up_to_its_own_limit(status, message):
    def older(request):
        return Reply(status, {"error": {"message": message}}) if request["max_tokens"] > 16_384 else "Done."

    with scripted_server(older) as server:
        client = client_of(server)
        assert [client.ask(LONG_PROMPT), client.ask(LONG_PROMPT)] == ["Done.", "Done."]
    assert [request["max_tokens"] for request in server.requests] == [32_768, 16_384, 16_384]


def test_an_overflow_can_show_that_the_window_is_larger_than_was_assumed():
    overflow = Reply(400, {"error": "This model's maximum context length is 16000 tokens."})
    with scripted_server(in_turn(overflow, "Done.")) as server:
        first, later = client_of(server), client_of(server)
        obstacle_to(first)
        later.window.recall(first.window.fit)
        later.ask("Fix it.")
    assert 15_000 < server.requests[-1]["max_tokens"] < later.window.tokens == 16_000


def test_a_delay_that_is_given_in_the_body_is_waited_out():
    busy = Reply(429, [{"error": {"code": 429, "details": [{"retryDelay": "0s"}]}}])
    with scripted_server(in_turn(busy, "Done.")) as server:
        assert client_of(server).ask("Fix it.") == "Done."


def test_a_short_retry_after_is_waited_out_but_not_for_ever():
    busy = Reply(429, {"error": "slow down"}, {"Retry-After": "0"})
    with scripted_server(in_turn(busy, "Done.", busy, busy, busy)) as server:
        assert client_of(server).ask("Fix it.") == "Done."
        with pytest.raises(RetryLater, match="busy"):
            client_of(server).ask("Fix it.")


@pytest.mark.parametrize(
    "reply",
    [
        Reply(400, {"error": "no"}),
        Reply(500, "crashed"),
        Reply(200, {"error": {"message": "no"}}),
        Reply(200, []),
        Reply(200, {"choices": []}),
        Reply(200, {"choices": [{"error": {"message": "no"}}]}),
        saying("abort", content="@@@ summ"),
        Reply(403, {"error": "Your input was flagged"}),
        Reply(504, "Gateway Time-out"),
    ],
)
def test_a_refusal_costs_a_try_only_if_the_server_answers_something_else(reply):
    with scripted_server(in_turn(reply)) as server:
        client = client_of(server)
        assert obstacle_to(client) is Obstacle.BUILDER_FAILED
    assert client.window.tokens == 8192
    with (
        scripted_server(lambda request: reply) as server,
        pytest.raises(RetryLater, match="fails every request"),
    ):
        client_of(server).ask("Fix it.")


def test_a_server_that_is_down_is_an_outage():
    with socket.socket() as not_listening, pytest.raises(RetryLater, match=r"does not answer.*start it"):
        not_listening.bind(("127.0.0.1", 0))
        client_at(not_listening).ask("Fix it.")


def test_a_slow_answer_costs_a_try_and_a_silent_server_costs_nothing():
    finished = threading.Event()

    def slow(request):
        return "OK" if prompt_of(request) == GREETING or finished.wait() else ""

    with scripted_server(slow) as busy, scripted_server(lambda request: str(finished.wait())) as silent:
        try:
            assert obstacle_to(client_of(busy, timeout_seconds=2)) is Obstacle.BUILDER_TIMEOUT
            with pytest.raises(RetryLater, match="gives no answer"):
                client_of(silent, timeout_seconds=0.1).ask("Fix it.")
        finally:
            finished.set()


def test_an_answer_that_trickles_for_ever_is_given_up():
    def trickle(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            while not threading.Event().wait(0.01):
                connection.sendall(b" ")

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(RetryLater, match="gives no answer"),
    ):
        threading.Thread(target=trickle, args=(listener,), daemon=True).start()
        client_at(listener, timeout_seconds=0.3).greet()


def test_a_proxy_does_not_capture_a_loopback_call(monkeypatch):
    with scripted_server(in_turn("proxy")) as proxy, scripted_server(in_turn("model")) as server:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.base_url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert client_of(server).ask("Fix it.") == "model"


def test_a_proxy_that_cannot_be_used_is_an_outage(monkeypatch):
    monkeypatch.setattr("hiro_pipeline.builders.model.server._is_loopback", lambda host: False)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with scripted_server(in_turn()) as server, pytest.raises(RetryLater, match="proxy and certificate"):
        monkeypatch.setenv("http_proxy", server.base_url.replace("http", "socks"))
        client_of(server).greet()


def test_the_key_is_sent_in_the_header_and_is_kept_nowhere(monkeypatch):
    monkeypatch.setenv("MY_KEY", key := "not-a-real-key-0123")
    with scripted_server(in_turn(f"You sent {key}", Reply(401, {"error": f"bad key {key}"}))) as server:
        client = client_of(server, api_key_env="MY_KEY")
        client.ask("Say the key.")
        with pytest.raises(RetryLater) as outage:
            client.ask("Fix it.")
    assert server.headers[0]["Authorization"] == f"Bearer {key}"
    assert key not in f"{server.requests} {client.exchanges} {outage.value}"


def test_a_key_that_is_not_set_is_an_outage(monkeypatch):
    monkeypatch.delenv("MY_KEY", raising=False)
    with scripted_server(in_turn()) as server, pytest.raises(RetryLater, match="MY_KEY, which holds no key"):
        client_of(server, api_key_env="MY_KEY")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kind": "model"}, "needs base_url and model"),
        ({"kind": "command"}, "needs command"),
        ({"base_url": "http://me:secret@model.invalid/v1"}, "use api_key_env"),
        ({"base_url": "model.invalid/v1"}, "URL"),
        ({"api_key_env": "sk-123"}, "not the key"),
        ({"body": {"stream": True}}, "must not set stream"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(ValidationError, match=words):
        BuilderPolicy(**settings)
