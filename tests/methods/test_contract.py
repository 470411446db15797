from dataclasses import replace

import numpy as np
import pytest

from decomix.contract import check_method
from decomix.methods.base import METHODS, Fit

EVERY_OPTION = ("cibersort", {"quantile_normalize": True, "absolute": True, "permutations": 5})


@pytest.mark.parametrize(("name", "options"), [*((name, {}) for name in METHODS), EVERY_OPTION])
def test_every_method_keeps_the_contract(name, options):
    assert [check for check in check_method(name, options) if not check.passed] == []


def overwriting(problem, shares):
    problem.y[:] = 0
    return shares


FAULTS = {
    "shape": lambda problem, shares: shares.T,
    "kind": lambda problem, shares: shares * 2,
    "known mixture": lambda problem, shares: shares[::-1],
    "gene order": lambda problem, shares: shares + problem.whole_table().rows[0],
    "thread count": lambda problem, shares: shares + 1e-12 * problem.context.threads,
    "sample order": lambda problem, shares: shares + 1e-4 * np.arange(shares.shape[1]),
    "missing values": lambda problem, shares: shares + 0 * problem.y.sum(axis=0),
    "bad samples": lambda problem, shares: shares * np.nan,
    "inputs untouched": overwriting,
}


@pytest.mark.parametrize("broken", FAULTS)
def test_each_check_catches_its_fault(broken):
    nnls = METHODS["nnls"]

    def solve(problem, options):
        return Fit(FAULTS[broken](problem, nnls.solve(problem, options).estimates))

    assert broken in [check.name for check in check_method(replace(nnls, solve=solve)) if not check.passed]
