"""The module that Dagster loads. `HIRO_TARGET` names the repository; unset, it is the bundled example."""

from hiro_pipeline.defs.location import code_location

defs = code_location()
