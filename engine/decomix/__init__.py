"""Which cell types are in a bulk proteome or transcriptome, and which method to trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from decomix.api.deconvolve import deconvolve as deconvolve
    from decomix.api.results import Results as Results
    from decomix.api.results import open_run as open_run
    from decomix.api.run import run as run
    from decomix.api.simulation import simulate_mixtures as simulate_mixtures
    from decomix.data.cohorts import cohort as cohort
    from decomix.data.load import load_table as load_table
    from decomix.data.options import TableOptions as TableOptions
    from decomix.deconvolution.result import Deconvolution as Deconvolution
    from decomix.errors import InputError as InputError
    from decomix.errors import NotApplicable as NotApplicable
    from decomix.methods.base import Fit as Fit
    from decomix.methods.base import Needs as Needs
    from decomix.methods.base import Options as Options
    from decomix.methods.base import Problem as Problem
    from decomix.methods.base import method as method
    from decomix.metrics import compare as compare
    from decomix.metrics import metric as metric
    from decomix.planner.plan import Plan as Plan
    from decomix.planner.plan import plan as plan
    from decomix.signatures.builder import BuildOptions as BuildOptions
    from decomix.signatures.builder import build_signature as build_signature
    from decomix.signatures.load import load_signature as load_signature
    from decomix.signatures.stored import write_signature as write_signature
    from decomix.spec.experiment import Experiment as Experiment

# Imported on first use, so that `decomix --help` loads neither polars nor pydantic.
_HOMES = {
    "deconvolve": "api.deconvolve",
    "plan": "planner.plan",
    "Plan": "planner.plan",
    "run": "api.run",
    "open_run": "api.results",
    "Results": "api.results",
    "Experiment": "spec.experiment",
    "metric": "metrics",
    "compare": "metrics",
    "simulate_mixtures": "api.simulation",
    "build_signature": "signatures.builder",
    "BuildOptions": "signatures.builder",
    "write_signature": "signatures.stored",
    "load_signature": "signatures.load",
    "cohort": "data.cohorts",
    "TableOptions": "data.options",
    "load_table": "data.load",
    "Deconvolution": "deconvolution.result",
    "InputError": "errors",
    "NotApplicable": "errors",
    "Fit": "methods.base",
    "Needs": "methods.base",
    "Options": "methods.base",
    "Problem": "methods.base",
    "method": "methods.base",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'decomix' has no attribute {name!r}")
    return getattr(import_module(f"decomix.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
