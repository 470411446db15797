from decomix import _core
from decomix.methods._shares import fit_of_shares
from decomix.methods.base import Fit, Needs, Options, method, one_by_one
from decomix.methods.problem import ProfileProblem


@method("nnls", needs=Needs(tpm=True), returns="share", in_parts=one_by_one)
def nnls(problem: ProfileProblem, options: Options) -> Fit:
    """Non-negative least squares on linear values.

    Minimises |S f - y| over f >= 0 on each sample's observed genes, then divides f by its sum
    (Lawson and Hanson, Solving Least Squares Problems, 1974).
    """
    return fit_of_shares(_core.nnls(problem.signature, problem.y, problem.context))
