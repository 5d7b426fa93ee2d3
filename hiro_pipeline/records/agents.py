"""The coding agents that `builder.agent` can name, and the providers of their models."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

AgentName = Literal["claude", "codex", "aider", "mini-swe-agent"]


@dataclass(frozen=True)
class Provider:
    key_variable: str
    host: str
    models: str
    """A pattern for the start of its models' names, as LiteLLM and aider write them."""
    usual_model: str | None = None


ANTHROPIC = Provider(
    "ANTHROPIC_API_KEY",
    "api.anthropic.com",
    "anthropic/|claude|sonnet|opus|haiku",
    "anthropic/claude-sonnet-4-5",
)
OPENAI = Provider("OPENAI_API_KEY", "api.openai.com", r"openai/|gpt-|o\d", "openai/gpt-5")
_PROVIDERS = (
    ANTHROPIC,
    OPENAI,
    Provider("GEMINI_API_KEY", "generativelanguage.googleapis.com", "gemini"),
    Provider("OPENROUTER_API_KEY", "openrouter.ai", "openrouter/"),
    Provider("DEEPSEEK_API_KEY", "api.deepseek.com", "deepseek"),
    Provider("MISTRAL_API_KEY", "api.mistral.ai", "mistral/"),
    Provider("GROQ_API_KEY", "api.groq.com", "groq/"),
    Provider("XAI_API_KEY", "api.x.ai", "xai/"),
)


@dataclass(frozen=True)
class Settings:
    """`{prompt}`, `{prompt_file}`, `{home}` and `{base_url}` are filled in for each run."""

    arguments: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Agent:
    program: str
    package: str
    always: Settings
    with_base_url: Settings
    provider: Provider | None = None
    """None where it takes any provider's models, through LiteLLM."""
    home_files: Mapping[str, str] = field(default_factory=dict)

    def providers(self, model: str | None, key_variable: str | None) -> tuple[Provider, ...]:
        """Those that it may talk to. Where there are two, the key that is set decides."""
        if self.provider:
            return (self.provider,)
        if model:
            return tuple(one for one in _PROVIDERS if re.match(one.models, model))
        named = tuple(one for one in _PROVIDERS if one.key_variable == key_variable)
        usable = tuple(one for one in named if one.usual_model)
        return usable if key_variable else (ANTHROPIC, OPENAI)


_OPENAI_COMPATIBLE = Settings(variables={"OPENAI_API_BASE": "{base_url}"})
# It would otherwise fetch a price list from a host that is not open.
_LITELLM = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}

# Each retries only briefly: Hiro waits out an outage itself, and shows the cause while it does.
AGENTS: dict[AgentName, Agent] = {
    "claude": Agent(
        "claude",
        "npm install --global @anthropic-ai/claude-code",
        Settings(
            (
                *("--print", "{prompt}", "--bare", "--no-session-persistence"),
                *("--permission-mode", "acceptEdits", "--allowedTools", "Bash"),
            ),
            {
                "CLAUDE_CONFIG_DIR": "{home}",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "CLAUDE_CODE_MAX_RETRIES": "4",
            },
        ),
        Settings(variables={"ANTHROPIC_BASE_URL": "{base_url}"}),
        ANTHROPIC,
    ),
    "codex": Agent(
        "codex",
        "npm install --global @openai/codex",
        Settings(
            # Its own sandbox cannot be started inside ours.
            ("exec", "{prompt}", "--sandbox", "danger-full-access", "--ephemeral", "--color", "never"),
            {"CODEX_HOME": "{home}"},
        ),
        Settings(
            (
                *("-c", "model_provider=hiro", "-c", "model_providers.hiro.name=hiro"),
                *("-c", "model_providers.hiro.base_url={base_url}"),
                *("-c", "model_providers.hiro.env_key=CODEX_API_KEY"),
            )
        ),
        Provider("CODEX_API_KEY", OPENAI.host, OPENAI.models),
    ),
    "aider": Agent(
        "aider",
        "pipx install aider-chat",
        Settings(
            (
                *("--message-file", "{prompt_file}", "--yes-always", "--no-pretty", "--no-fancy-input"),
                *("--no-auto-commits", "--no-gitignore", "--no-suggest-shell-commands"),
                # It would agree with itself to each of these: upgrading, reporting, and opening pages.
                *("--no-check-update", "--no-analytics", "--no-show-release-notes", "--no-detect-urls"),
                *("--no-show-model-warnings", "--disable-playwright"),
            ),
            {**_LITELLM, "BROWSER": "true"},
        ),
        _OPENAI_COMPATIBLE,
        # With no list of its own here it would fetch one. This makes it use LiteLLM's.
        home_files={".aider/caches/model_prices_and_context_window.json": '{"none": {}}'},
    ),
    "mini-swe-agent": Agent(
        "mini",
        "pipx install mini-swe-agent",
        Settings(
            (
                *("--task", "{prompt}", "--yolo", "--exit-immediately"),
                *("--config", "mini.yaml", "--config", "agent.step_limit=100"),
            ),
            {
                **_LITELLM,
                "MSWEA_GLOBAL_CONFIG_DIR": "{home}",
                "MSWEA_CONFIGURED": "1",
                "MSWEA_SILENT_STARTUP": "1",
                "MSWEA_COST_TRACKING": "ignore_errors",
                "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "3",
            },
        ),
        _OPENAI_COMPATIBLE,
    ),
}
