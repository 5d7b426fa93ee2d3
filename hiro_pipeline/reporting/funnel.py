"""Where ideas are lost on their way, with each rate on its own."""

from hiro_pipeline.lifecycle.totals import Pipeline
from hiro_pipeline.records.record import Record


class Rate(Record):
    count: int
    of: int
    rate: float | None
    """None where nothing has come that far."""

    def __str__(self) -> str:
        return "none yet" if self.rate is None else f"{self.count} of {self.of} ({self.rate:.0%})"


class Funnel(Record):
    attempts: int
    builder_yield: Rate
    """The builder's attempts that cleared construction. Supplied patches do not count."""
    valid_contrast: Rate
    evaluation_rejections: Rate
    canary_misses: Rate
    causal_trial_failures: Rate
    obstacles: dict[str, int]
    promotions: int
    """Those that stand, whoever merged them. The days count those that were rolled back as well."""
    promotions_per_day: dict[str, int]

    @property
    def rates(self) -> dict[str, Rate]:
        return {name: value for name, value in self if isinstance(value, Rate)}


def funnel_of(pipeline: Pipeline) -> Funnel:
    def rate(part: str, whole: str) -> Rate:
        count, of = pipeline.tallies.get(part, 0), pipeline.tallies.get(whole, 0)
        return Rate(count=count, of=of, rate=count / of if of else None)

    return Funnel(
        attempts=pipeline.tallies.get("attempts", 0),
        builder_yield=rate("builds_cleared", "builds"),
        valid_contrast=rate("contrasts_valid", "contrasts"),
        evaluation_rejections=rate("evaluation_rejections", "evaluations"),
        canary_misses=rate("canary_misses", "canaries"),
        causal_trial_failures=rate("trial_failures", "trials"),
        obstacles=dict(sorted(pipeline.obstacles.items(), key=lambda obstacle: -obstacle[1])),
        promotions=sum(pipeline.promotions.values()) - pipeline.tallies.get("reverts", 0),
        promotions_per_day=pipeline.promotions,
    )
