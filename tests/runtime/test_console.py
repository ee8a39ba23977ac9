import sys

from helpers import in_subprocess

_SCRIPT = """
import gc
from mvdet.runtime.console import run_as_program

def full_collections():
    return gc.get_stats()[2]["collections"]

def job():
    before = full_collections()
    kept = [[] for _ in range(3_000_000)]
    print(full_collections() - before)

run_as_program(job)
"""


def test_full_collections_are_rare_but_go_on():
    assert 1 <= int(in_subprocess("-c", _SCRIPT, start=[sys.executable])) <= 5  # Else about 13.
