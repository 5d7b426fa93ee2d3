"""What starts an agent: its command and its variables, from the policy or from a preset."""

import os
import re
import shutil
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hiro_pipeline.builders.model.client import Client
from hiro_pipeline.builders.model.server import api_key
from hiro_pipeline.records.agents import AGENTS, ANTHROPIC, Agent
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.sandbox.levels import choose_level

_CONNECT_SECONDS = 15
# The agents insist on a key, which a local server does not ask for.
_NO_KEY = "none"


@dataclass(frozen=True)
class Launch:
    command: tuple[str, ...]
    variables: Mapping[str, str]
    keys: Mapping[str, str]
    home_files: Mapping[str, str] = field(default_factory=dict)

    def filled(self, **values: str) -> "Launch":
        """In one pass, so that a value which holds a name in braces stays as it is."""

        def fill(text: str) -> str:
            return re.sub(r"\{(\w+)\}", lambda name: values.get(name[1], name[0]), text)

        variables = {name: fill(value) for name, value in self.variables.items()}
        return replace(self, command=tuple(map(fill, self.command)), variables=variables)


def ready_launch(policy: BuilderPolicy, root: Path) -> Launch:
    """With its program found, once it has its key and a sandbox, and any named server answers."""
    agent = AGENTS[policy.agent] if policy.agent else None
    name, *arguments = (agent.program,) if agent else policy.command or ()
    program = shutil.which(root / Path(name).expanduser() if "/" in name else name)
    if program is None:
        remedy = f"run `{agent.package}`" if agent else "install it, or correct builder.command"
        raise RetryLater(f"the command {name} is not installed; {remedy}")
    launch = _preset(agent, policy) if agent else Launch(tuple(arguments), {}, api_key(policy))
    choose_level(policy)
    if policy.base_url and agent:
        _ensure_listening(policy)
    elif policy.base_url:
        Client(policy).greet()
    return replace(launch, command=(str(program), *launch.command))


def _preset(agent: Agent, policy: BuilderPolicy) -> Launch:
    providers, keys = policy.providers, api_key(policy)
    provider = next(
        (one for one in providers if os.environ.get(one.key_variable)), next(iter(providers), None)
    )
    if provider:
        key = next(iter(keys.values()), os.environ.get(provider.key_variable, "").strip())
        if not key and not policy.base_url:
            names = " or ".join(one.key_variable for one in providers)
            raise RetryLater(f"{policy.agent} has no key; export {names}, or name one in builder.api_key_env")
        keys = {provider.key_variable: key or _NO_KEY}
    model = policy.model or (provider.usual_model if provider and not agent.provider else None)
    if model and policy.base_url and not agent.provider:
        model = "openai/" + model.removeprefix("openai/")
    settings = [agent.always, *([agent.with_base_url] if policy.base_url else [])]
    arguments = [word for one in settings for word in one.arguments] + ([f"--model={model}"] if model else [])
    variables = {name: value for one in settings for name, value in one.variables.items()}
    address = (policy.base_url or "").rstrip("/")
    # Anthropic's clients add the version themselves.
    address = address.removesuffix("/v1") if agent.provider is ANTHROPIC else address
    return Launch(tuple(arguments), variables, keys, agent.home_files).filled(base_url=address)


def _ensure_listening(policy: BuilderPolicy) -> None:
    """Each agent speaks its own protocol, so no one request would do as a greeting."""
    try:
        socket.create_connection(policy.reachable[-1], _CONNECT_SECONDS).close()
    except OSError as error:
        cause = f"the model server at {policy.base_url} does not answer ({error})"
        raise RetryLater(f"{cause}; start it, or correct builder.base_url") from None
