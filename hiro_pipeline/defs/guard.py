"""What stands before all that `hiro up` serves: only the operator gets through."""

import re
from dataclasses import dataclass
from secrets import compare_digest

from graphql import GraphQLError, OperationDefinitionNode, OperationType, parse
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# Any port, for the near end of an SSH tunnel. Any other name is one that someone has pointed at loopback.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d{1,5}))?", re.IGNORECASE)
_NO_EMBEDDING = {
    "X-Frame-Options": "DENY",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unembeddable(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _NO_EMBEDDING.items():
                    MutableHeaders(scope=message).append(name, value)
            await send(message)

        own_answer = None if scope["type"] == "lifespan" else self._own_answer(HTTPConnection(scope))
        if own_answer and scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await (own_answer or self.app)(scope, receive, send_unembeddable)

    def _own_answer(self, request: HTTPConnection) -> Response | None:
        """None lets the request through."""
        host = request.headers.get("host", "")
        if not (address := _LOOPBACK.fullmatch(host)):
            return PlainTextResponse("Hiro answers only at 127.0.0.1 or localhost.\n", 403)
        # A page on another port is the same site, so the browser sends the cookie with its requests too.
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Hiro takes no requests from other pages.\n", 403)
        is_get = request.scope.get("method") in ("GET", "HEAD")
        is_graphql = request.scope["path"].startswith("/graphql")
        if is_get and is_graphql and not all(map(_only_reads, request.query_params.getlist("query"))):
            return PlainTextResponse("Send anything but a query by POST.\n", 405, {"Allow": "POST"})
        if self._is_token(request.query_params.get("token", "")):
            return self._welcome(request, address[1] or "80") if is_get and not is_graphql else None
        scheme, _, presented = request.headers.get("authorization", "").partition(" ")
        offers = [*request.cookies.values(), presented if scheme.lower() in ("token", "bearer") else ""]
        if any(map(self._is_token, offers)):
            return None
        return PlainTextResponse("Open the address that `hiro up` printed, with its token.\n", 403)

    def _welcome(self, request: HTTPConnection, port: str) -> Response:
        """Takes the token out of the address bar. Browsers share cookies between ports, hence the name."""
        response = RedirectResponse(request.url.remove_query_params("token"), 303)
        response.set_cookie(f"hiro-token-{port}", self.token, httponly=True, samesite="strict")
        return response

    def _is_token(self, offer: str) -> bool:
        return compare_digest(offer.encode(errors="replace"), self.token.encode())


def _only_reads(document: str) -> bool:
    try:
        parts = parse(document).definitions
    except (GraphQLError, RecursionError):
        return False
    operations = (part.operation for part in parts if isinstance(part, OperationDefinitionNode))
    return all(operation is OperationType.QUERY for operation in operations)
