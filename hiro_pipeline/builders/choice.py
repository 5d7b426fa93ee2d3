"""The builder that a policy asks for. Each kind is imported only when it is chosen."""

from pathlib import Path

from hiro_pipeline.builders.interface import Builder
from hiro_pipeline.records.policy import BuilderPolicy


def make_builder(policy: BuilderPolicy) -> Builder:
    match policy.kind:
        case "model":
            from hiro_pipeline.builders.model.builder import ModelBuilder

            return ModelBuilder(policy)
        case "command":
            from hiro_pipeline.builders.command.builder import CommandBuilder

            return CommandBuilder(policy)
        case "templates":
            from hiro_pipeline.builders.templates.builder import TemplatesBuilder

            return TemplatesBuilder()


def check_builder(policy: BuilderPolicy, root: Path) -> str:
    """A sentence on a builder that is ready. One that is not raises `RetryLater`, with the remedy."""
    match policy.kind:
        case "model":
            from hiro_pipeline.builders.model.client import Client

            client = Client(policy)
            client.greet()
            is_known = client.reported_window or policy.context_tokens
            caveat = "" if is_known else " (assumed: the server does not tell, so set builder.context_tokens)"
            return f"{policy.model} answers, with a context of {client.window.tokens} tokens{caveat}"
        case "command":
            from hiro_pipeline.builders.command.builder import ready_command

            program = ready_command(policy, root)[0]
            return f"{program} is installed"
        case "templates":
            return "the built-in search needs no model"
