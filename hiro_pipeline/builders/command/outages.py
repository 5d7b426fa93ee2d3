"""Telling from how an agent ended that it could not reach its model, which is no fault of the idea."""

import os
import re

from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.sandbox.children import Child

# "Try again later", and the shell's codes for a program that cannot be started.
OUTAGE_CODES = (os.EX_TEMPFAIL, 126, 127)


def complaint_of(child: Child, prompt: str) -> str | None:
    return None
