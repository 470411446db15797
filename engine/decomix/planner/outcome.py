"""Running one job, here or on a worker, to a status and a reason."""

import pkgutil
import time
import traceback
from dataclasses import dataclass
from typing import Any, Literal

from decomix._core import Context
from decomix.errors import InputError, NotApplicable
from decomix.jobs.graph import Job
from decomix.threads import working_in


@dataclass(frozen=True, slots=True)
class Outcome:
    status: Literal["done", "cached", "skipped", "failed"]
    reason: str | None = None
    seconds: float = 0.0
    # The cause is in the user's files, not in a method.
    bad_input: bool = False
    # What a failed job printed, or its traceback.
    log: str | None = None


def attempt(job: Job, context: Context, inputs: list[Any]) -> tuple[Outcome, Any]:
    """The job's outcome, and its result if it has one."""
    start = time.perf_counter()
    try:
        with working_in(context):
            value = pkgutil.resolve_name(job.function)(context, *inputs, **job.arguments)
    except NotApplicable as error:
        return Outcome("skipped", str(error), time.perf_counter() - start), None
    except (Exception, SystemExit) as error:
        expected = isinstance(error, InputError)
        reason = str(error) if expected else f"{type(error).__name__}: {error}"
        log = getattr(error, "log", None) or (None if expected else traceback.format_exc())
        return Outcome("failed", reason, time.perf_counter() - start, expected and job.local, log), None
    return Outcome("done", None, time.perf_counter() - start), value
