"""The way out of a try that will give no edit."""

from hiro_pipeline.records.verdicts import Obstacle


class Unusable(Exception):
    """Never leaves a builder, which makes a proposal of it. The model reads the message on its next try."""

    def __init__(self, obstacle: Obstacle, message: str) -> None:
        super().__init__(message)
        self.obstacle = obstacle
