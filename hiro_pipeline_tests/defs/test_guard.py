import asyncio

import httpx
import pytest
from starlette.responses import PlainTextResponse

from hiro_pipeline.defs.guard import Guard

COOKIE = {"Cookie": "hiro-token-3000=secret"}


def ask(request, headers):
    method, path = request.split(" ", 1)
    transport = httpx.ASGITransport(Guard(PlainTextResponse("the UI"), "secret"))
    client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1:3000")
    return asyncio.run(client.request(method, path, headers=headers))


@pytest.mark.parametrize(
    ("line", "headers", "status"),
    [
        ("GET /", {}, 403),
        ("GET /?token=wröng", {"Cookie": "hiro-token-3000="}, 403),
        ("POST /graphql", {"Authorization": "token secret"}, 200),
        ("POST /graphql", {**COOKIE, "Host": "localhost:4000", "Origin": "http://localhost:4000"}, 200),
        ("POST /graphql", {**COOKIE, "Origin": "http://127.0.0.1:4000"}, 403),
        ("POST /graphql", {**COOKIE, "Origin": "null"}, 403),
        ("GET /", {**COOKIE, "Host": "localhost.example.invalid:3000"}, 403),
        ("GET /graphql?query={version}", COOKIE, 200),
        ("GET /graphql?query=query A {version} mutation B {x}&operationName=B", COOKIE, 405),
        ("HEAD /graphql%0A?query={version}&query=mutation{x}&token=secret", COOKIE, 405),
    ],
)
def test_only_the_operator_gets_through_and_nothing_can_be_framed(line, headers, status):
    answer = ask(line, headers)
    assert (answer.status_code, answer.headers["X-Frame-Options"]) == (status, "DENY")


def test_the_token_in_the_address_becomes_a_cookie_for_that_port():
    answer = ask("GET /runs?view=all&token=secret", {"Host": "localhost:4000"})
    assert answer.headers["Location"] == "http://localhost:4000/runs?view=all"
    assert answer.headers["Set-Cookie"] == "hiro-token-4000=secret; HttpOnly; Path=/; SameSite=strict"
