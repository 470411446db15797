"""Running out of memory gives a plain message."""

import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits are watched on Linux only")

PROGRAM = """
import os, resource, signal, sys, time
import decomix.cli.methods
from decomix.cli import main

def work():
    {}

decomix.cli.methods.method_rows = work
if {}:
    resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))
main(["methods"])
"""


def start(work, limited=True):
    command = [sys.executable, "-c", PROGRAM.format(work, limited)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("work", "limited", "words"),
    [
        ("bytearray(2**60)", False, "ran out of memory. Give it more"),
        ("bytearray(2**33)", True, "ran out of memory, of which it may use 4,096 MB"),
        # As Rust and OpenBLAS do.
        ("os.kill(os.getpid(), 5)", True, "stopped (SIGTRAP), most likely for lack of memory"),
        ("os.abort()", True, "stopped (SIGABRT), most likely for lack of memory"),
        ("signal.raise_signal(signal.SIGINT)", True, "stopped (SIGINT), most likely for lack of memory"),
    ],
)
def test_the_lack_of_memory_is_said_plainly(work, limited, words):
    process = start(work, limited)
    said = process.communicate()[1]
    assert (process.returncode, words in said, "Traceback" in said) == (2, True, False), said


def test_another_error_is_not_blamed_on_memory():
    process = start("raise KeyError")
    said = process.communicate()[1]
    assert (process.returncode, "KeyError" in said, "of memory" in said) == (1, True, False), said


@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM"])
def test_a_signal_reaches_the_work_under_a_limit(sent):
    process = start("print(flush=True) or time.sleep(60)")
    process.stdout.readline()
    process.send_signal(signal.Signals[sent])
    assert "memory" not in process.communicate()[1]
    assert process.returncode == 128 + signal.Signals[sent]
