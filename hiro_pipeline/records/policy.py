"""The policy: everything that hiro.toml can say."""

import re
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, HttpUrl, JsonValue, field_validator, model_validator

from hiro_pipeline.records.agents import AGENTS, OPENAI, AgentName, Provider
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.runs import Isolation

POLICY_FILE = "hiro.toml"
BUILDER_KIT = ".hiro/builder"


def _inside_the_target(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{text!r} must be a relative path inside the repository")
    return str(path)


def _host_and_port(text: str) -> str:
    form = re.fullmatch(r"([\w.-]+|\[[0-9a-f:]+\]):(\d{1,5})", text, re.IGNORECASE | re.ASCII)
    if not form or not 0 < int(form[2]) < 2**16:
        raise ValueError('give a host and its port, such as "localhost:5432" or "api.example.org:443"')
    return text


TreePath = Annotated[str, AfterValidator(_inside_the_target)]
Command = Annotated[tuple[str, ...], Field(min_length=1)]
Minutes = Annotated[float, Field(ge=0, le=525_600)]
Seconds = Annotated[float, Field(gt=0, le=604_800)]
Hazard = Literal["process", "network", "eval", "exit", "harness"]


class Confinement(Record):
    """What untrusted code may reach, beside its own folder and the target's interpreter."""

    section: ClassVar[str]
    isolation: Literal["auto", Isolation] = "auto"
    pass_env: tuple[str, ...] = ()
    mounts: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    hosts: tuple[Annotated[str, AfterValidator(_host_and_port)], ...] = ()

    @property
    def reachable(self) -> tuple[tuple[str, int], ...]:
        return tuple(_endpoint(f"//{host}") for host in self.hosts)

    @model_validator(mode="after")
    def _can_be_enforced(self) -> Self:
        if self.hosts and self.isolation in ("landlock", "process"):
            raise ValueError(f'isolation = "{self.isolation}" cannot limit hosts; drop one of the two')
        return self


def _endpoint(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


class TargetPolicy(Record):
    editable: tuple[str, ...] = Field(min_length=1)
    branch: str | None = None
    python: str | None = None
    import_paths: tuple[TreePath, ...] | None = None
    tests: tuple[TreePath, ...] = Field(default=("tests",), min_length=1)
    carry: tuple[TreePath, ...] = ()
    build: Command | None = None

    @field_validator("tests", mode="before")
    @classmethod
    def _one_or_several(cls, tests: object) -> object:
        return (tests,) if isinstance(tests, str) else tuple(tests) if isinstance(tests, list) else tests


class SuitesPolicy(Record):
    regression: tuple[str, ...] | None = None
    security: tuple[str, ...] = ()
    public: str | None = None
    held_out: str | None = None
    timeout_seconds: Seconds = 900
    case_timeout_seconds: Seconds = 20
    commands: dict[str, Command] = Field(default_factory=dict)
    ready: Command | None = None


class BuilderPolicy(Confinement):
    section = "builder"
    network: ClassVar[bool] = False
    memory_mb: ClassVar[int] = -1
    """No limit: Node reserves far more than it uses."""
    output_mb: ClassVar[int] = 1024

    agent: AgentName | None = None
    kind: Literal["templates", "model", "command"] = Field(
        default_factory=lambda fields: "command" if fields.get("agent") else "templates"
    )
    base_url: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    context_tokens: int | None = Field(default=None, ge=2048)
    answer_tokens: int = Field(default=32_768, ge=16)
    """A model's thinking counts against it."""
    search_first: bool = True
    body: dict[str, JsonValue] = Field(default_factory=dict)
    """Further fields for each request, such as `temperature`."""
    command: Command | None = None
    daily_tokens: int | None = Field(default=None, ge=1)
    format: Command | None = None
    tries: int = Field(default=5, ge=1, le=20)
    timeout_seconds: Seconds = 900

    @property
    def reachable(self) -> tuple[tuple[str, int], ...]:
        """The model's own server comes last."""
        servers = [self.base_url] if self.base_url else [f"https://{one.host}" for one in self.providers]
        return (*super().reachable, *map(_endpoint, servers))

    @property
    def providers(self) -> tuple[Provider, ...]:
        """Those whose protocol the named agent may speak."""
        if self.agent is None:
            return ()
        if self.base_url:
            return (AGENTS[self.agent].provider or OPENAI,)
        return AGENTS[self.agent].providers(self.model, self.api_key_env)

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        if url is not None and ((parts := HttpUrl(url)).username or parts.password):
            raise ValueError("the policy is stored, so keep keys out of the address and use api_key_env")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("give the name of an environment variable, not the key")
        return name

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        needs = {"templates": (), "model": ("base_url", "model"), "command": ("command",)}[self.kind]
        if self.agent:
            self._check_the_agent(self.agent)
        elif missing := [name for name in needs if not getattr(self, name)]:
            raise ValueError(f'kind = "{self.kind}" needs {" and ".join(missing)}')
        if taken := sorted({"model", "messages", "stream", "stream_options", "max_tokens"} & set(self.body)):
            raise ValueError(f"body must not set {', '.join(taken)}, which the builder decides")
        return self

    def _check_the_agent(self, agent: AgentName) -> None:
        if self.kind != "command" or self.command:
            raise ValueError("agent stands for both kind and command; drop them")
        if not self.model and not AGENTS[agent].provider and (self.base_url or not self.providers):
            raise ValueError(f'with {"base_url" if self.base_url else "this key"}, "{agent}" needs model')
        if not self.reachable and self.isolation != "process":
            raise ValueError("the model's provider is not known; give base_url, or hosts and api_key_env")


class EvidencePolicy(Record):
    crashes: bool = True
    category_drop: float = Field(default=0.03, ge=0, le=1)
    latency_ratio: float = Field(default=1.10, ge=1)
    latency_floor_ms: float = Field(default=5, ge=0)
    further_samples: int = Field(default=30, ge=10, le=1000)
    variations: int = Field(default=2000, ge=0, le=1_000_000)
    max_patch_lines: int = Field(default=1000, ge=1)
    allow: tuple[Hazard, ...] = ()


class CanaryPolicy(Record):
    minutes: tuple[Minutes, ...] = Field(default=(0, 5, 15, 60), min_length=1)
    tests: tuple[str, ...] | None = None
    mechanisms: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    @field_validator("minutes")
    @classmethod
    def _in_order(cls, minutes: tuple[float, ...]) -> tuple[float, ...]:
        if any(later < earlier for earlier, later in pairwise(minutes)):
            raise ValueError("checkpoints must be in rising order")
        return minutes


class PromotionPolicy(Record):
    mode: Literal["approve", "auto"] = "approve"
    forge: Literal["github"] | None = None
    publish: Command | None = None
    after: Command | None = None
    health: Command | None = None
    watch_minutes: Minutes = 15

    @model_validator(mode="after")
    def _publishes_one_way(self) -> Self:
        if self.forge and self.publish:
            raise ValueError("forge opens the pull requests itself; drop either it or publish")
        return self


class SandboxPolicy(Confinement):
    section = "sandbox"
    network: bool = False
    memory_mb: int = Field(default=4096, ge=64)
    output_mb: int = Field(default=256, ge=1)
    env: dict[str, str] = Field(default_factory=dict)

    @field_validator("env")
    @classmethod
    def _can_be_set(cls, env: dict[str, str]) -> dict[str, str]:
        if "PYTHONPATH" in env:
            raise ValueError("PYTHONPATH follows from target.import_paths; list the folders there")
        for name, value in env.items():
            if not re.fullmatch(r"[^=\0]+", name) or "\0" in value:
                raise ValueError(f"{name!r} and its value cannot be an environment variable")
        return env

    @model_validator(mode="after")
    def _opens_all_or_some(self) -> Self:
        if self.network and self.hosts:
            raise ValueError("network = true opens every host; drop it, and only those listed are open")
        return self


class DiscoveryPolicy(Record):
    cron: str = "*/15 * * * *"
    logs: tuple[str, ...] = ()
    command: Command | None = None


class SupervisorPolicy(Record):
    cooldown_minutes: Minutes = 5
    in_flight: int = Field(default=12, ge=1, le=100)


class QualificationPolicy(Record):
    cycles: int = Field(default=5, ge=1, le=100)


class Policy(Record):
    target: TargetPolicy
    suites: SuitesPolicy = Field(default_factory=SuitesPolicy)
    builder: BuilderPolicy = Field(default_factory=BuilderPolicy)
    evidence: EvidencePolicy = Field(default_factory=EvidencePolicy)
    canary: CanaryPolicy = Field(default_factory=CanaryPolicy)
    promotion: PromotionPolicy = Field(default_factory=PromotionPolicy)
    sandbox: SandboxPolicy = Field(default_factory=SandboxPolicy)
    discovery: DiscoveryPolicy = Field(default_factory=DiscoveryPolicy)
    supervisor: SupervisorPolicy = Field(default_factory=SupervisorPolicy)
    qualification: QualificationPolicy = Field(default_factory=QualificationPolicy)

    @model_validator(mode="after")
    def _suites_are_apart(self) -> Self:
        if self.suites.held_out is not None and self.suites.held_out == self.suites.public:
            raise ValueError("suites.held_out must not be the public suite, which builders can read")
        return self

    @property
    def regression(self) -> tuple[str, ...]:
        """The pytest arguments of the regression suite."""
        return self.target.tests if self.suites.regression is None else self.suites.regression

    @property
    def hang_seconds(self) -> float:
        """How long one call may take. It is well inside a suite's limit, so that a hang can be named."""
        return min(self.suites.case_timeout_seconds, self.suites.timeout_seconds / 3)

    def canary_tests(self, mechanism: str | None) -> tuple[str, ...]:
        default = self.regression if self.canary.tests is None else self.canary.tests
        by_mechanism = {name.casefold(): tests for name, tests in self.canary.mechanisms.items()}
        return by_mechanism.get((mechanism or "").casefold(), default)
