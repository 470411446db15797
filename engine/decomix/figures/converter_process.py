"""Runs as a program of its own, and makes the calls of vl-convert that `converter` sends it, until its input ends."""

import os
import pickle
import signal
import sys
from contextlib import suppress

_LEAST_CHART = {"data": {"values": [{}]}, "mark": {"type": "text", "text": "a"}}


def serve(libraries: str, with_vega: bool) -> None:
    # Ctrl-C reaches the parent too, which then ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever Vega prints must stay out of the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.path.append(libraries)
    import vl_convert

    if with_vega:
        vl_convert.vegalite_to_svg(_LEAST_CHART)
    while True:
        name, source, options = pickle.load(sys.stdin.buffer)
        try:
            answer = getattr(vl_convert, name)(source, **options)
        except Exception as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    # Each means that the parent has gone.
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        serve(sys.argv[1], with_vega="vega" in sys.argv[2:])
