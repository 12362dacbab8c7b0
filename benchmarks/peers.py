"""Other miners, each given its input in the form that it likes best."""

import time
from itertools import chain
from typing import NamedTuple

import fim
import numpy as np
from datasets import baskets_of
from rusket import _rusket

ECLAT_ITEMS = 1000  # With more frequent items, rusket's eclat takes seconds and never wins.
DENSE_CELLS = 2**24  # A one-hot table any larger is never rusket's best form.


class Timing(NamedTuple):
    """Seconds."""

    cpu: float
    wall: float


def timed(work):
    cpu, wall = time.process_time(), time.perf_counter()
    result = work()
    return result, Timing(time.process_time() - cpu, time.perf_counter() - wall)


def pyfim_runs(matrix, least, kind):
    # Without an empty transaction pyfim leaves out the itemsets that are in every other.
    baskets = [*baskets_of(matrix), []]
    options = {"target": {"all": "s", "closed": "c", "maximal": "m"}[kind], "supp": -least}
    return {
        "pyfim fpgrowth": lambda: fim.fpgrowth(baskets, **options),
        "pyfim eclat": lambda: fim.eclat(baskets, **options),
    }


def rusket_runs(matrix, least):
    """Its compiled functions, without the data frames that its public ones spend time on."""
    csr = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.shape[1]
    runs = {
        "rusket fpgrowth": lambda: _rusket.fpgrowth_from_csr(*csr, least),
    }
    if np.count_nonzero(matrix.sum(axis=0) >= least) <= ECLAT_ITEMS:
        runs["rusket eclat"] = lambda: _rusket.eclat_from_csr(*csr, least)
    if matrix.shape[0] * matrix.shape[1] <= DENSE_CELLS:
        table = matrix.toarray()
        runs["rusket fpgrowth, dense"] = lambda: _rusket.fpgrowth_from_dense(table, least)
    return runs


def fastest(runs):
    """The name of the run that takes least CPU, and its time: the better of two, if it is short."""
    timings = {name: timed(run)[1] for name, run in runs.items()}
    name = min(timings, key=timings.get)
    return name, min(timings[name], timed(runs[name])[1]) if timings[name].cpu < 1 else timings[
        name
    ]


def check(report, matrix, least, kind):
    """Stop unless pyfim finds the same itemsets with the same counts."""
    theirs = pyfim_runs(matrix, least, kind)["pyfim fpgrowth"]()
    ours = report.itemsets
    salt = np.random.default_rng(0).integers(2**40, size=matrix.shape[1])
    by_code = np.array([salt[int(name)] for name in ours.names], np.int64)
    sums = np.append(0, np.cumsum(by_code[ours.items]))
    our_marks = (sums[ours.ends] - sums[ours.starts]) * ours.counts
    sizes = np.fromiter((len(items) for items, _ in theirs), np.int64)
    items = np.fromiter(chain.from_iterable(items for items, _ in theirs), np.int64)
    their_marks = np.diff(np.append(0, np.cumsum(salt[items]))[np.append(0, np.cumsum(sizes))])
    their_marks *= np.fromiter((count for _, count in theirs), np.int64)
    if not np.array_equal(np.sort(our_marks), np.sort(their_marks)):
        raise SystemExit(f"{len(ours):,} {kind} itemsets here, and {len(theirs):,} others in pyfim")
