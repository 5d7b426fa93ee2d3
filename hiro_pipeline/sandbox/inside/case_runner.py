"""Make the requested calls and report what they gave. No expectation ever reaches this process."""

from __future__ import annotations

import ast
import copy
import inspect
import json
import sys
from collections.abc import Callable
from functools import cache, reduce
from importlib import import_module
from time import perf_counter
from types import ModuleType
from typing import Any

from .equality import equals_anything
from .job import Job, describe, time_limit
from .plain import as_data, awaited

_IMPORT_SECONDS = 120


def observe(job: Job, call: dict[str, Any], seconds: float) -> dict[str, Any]:
    try:
        with time_limit(max(seconds, _IMPORT_SECONDS) if call["call"] and not call["setup"] else seconds):
            invoke = _prepare(call)
    except BaseException as error:
        return {"raised": describe(job, error), "ran": False}
    job.probes.keep()
    seen: dict[str, Any] = {}
    started = perf_counter()
    try:
        with time_limit(seconds):
            result = invoke()
            if inspect.isawaitable(result) or inspect.isasyncgen(result):
                seen["awaited"] = True
                result = _event_loop().run_until_complete(awaited(result))
            # Set first, because a generator runs, and may raise, only as it is converted.
            seen["converted"] = inspect.isgenerator(result) or hasattr(result, "__next__")
            value = as_data(result)
            seen["seconds"] = perf_counter() - started
            seen["equals_anything"] = equals_anything(result)
            seen["converted"] = not _is_data(result, value)
            seen["value"] = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except BaseException as error:
        seen.update(raised=describe(job, error), seconds=perf_counter() - started)
    return {**seen, "probes": job.probes.take()}


def _is_data(result: Any, value: Any) -> bool:
    """Whether converting changed nothing. Asking `==` would run the target's code, and an array's raises."""
    if type(result) is not type(value):
        return False
    if type(value) is dict:
        return all(type(key) is str and _is_data(item, value[key]) for key, item in result.items())
    return type(value) is not list or all(map(_is_data, result, value))


def _prepare(call: dict[str, Any]) -> Callable[[], Any]:
    # A real module, because dataclasses and pickle look classes up in theirs.
    namespace = sys.modules["case"] = ModuleType("case")
    exec(compile(call["setup"], "<setup>", "exec", dont_inherit=True), vars(namespace))
    if call["call"] is None:
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        code = compile(call["expression"].strip(), "<expression>", "eval", flags, dont_inherit=True)
        return lambda: eval(code, vars(namespace))
    module, _, name = call["call"].partition(":")
    function: Any = reduce(getattr, name.split("."), import_module(module))
    args, kwargs = copy.deepcopy((call["args"], call["kwargs"]))
    if call.get("is_judge"):
        args = args[: len(inspect.signature(function).parameters)]
    return lambda: function(*args, **kwargs)


@cache
def _event_loop() -> Any:
    """One loop for all calls, because clients that a target keeps are bound to theirs."""
    import asyncio

    return asyncio.new_event_loop()


def main() -> None:
    job = Job()
    for index, call in job.request["calls"]:
        for _ in range(call["times"]):
            seen = observe(job, call, job.request["hang_seconds"])
            job.report(index=index, observation=seen)
            if seen.get("raised", {}).get("lineage") == ["timeout"] and not call["sampled"]:
                break
        job.report(index=index)
    job.report(foreign=job.foreign_modules())


if __name__ == "__main__":
    main()
