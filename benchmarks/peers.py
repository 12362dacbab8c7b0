"""Other miners, each given its input in the form that it likes best."""

import time
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import fim
import numpy as np
from rusket import _rusket

ECLAT_ITEMS = 1000  # With more frequent items, rusket's eclat takes seconds and never wins.
DENSE_CELLS = 2**24  # A one-hot table any larger is never rusket's best form.
LONG_RUN = 0.5  # Seconds, past which a second run would tell little more.
_SALT = np.random.default_rng(0).integers(2**40, size=2**20)


class Timing(NamedTuple):
    """Seconds."""

    cpu: float
    wall: float


def timed(work):
    cpu, wall = time.process_time(), time.perf_counter()
    result = work()
    return result, Timing(time.process_time() - cpu, time.perf_counter() - wall)


def pyfim_runs(baskets, least, kind):
    # Without an empty transaction pyfim leaves out the itemsets that are in every other.
    baskets = [*baskets, []]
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
    again = timed(runs[name])[1] if timings[name].cpu < LONG_RUN else timings[name]
    return name, min(timings[name], again)


def checker(baskets, least, kind):
    """A function that stops unless a report has the itemsets and the counts that pyfim finds."""
    theirs = pyfim_runs(baskets, least, kind)["pyfim fpgrowth"]()
    ends = np.fromiter(map(len, map(itemgetter(0), theirs)), np.int64).cumsum()
    items = np.fromiter(chain.from_iterable(map(itemgetter(0), theirs)), np.int64)
    counts = np.fromiter(map(itemgetter(1), theirs), np.int64)
    expected = _marks(items, np.append(0, ends)[:-1], ends, counts)

    def check(report):
        ours = report.itemsets
        items = np.array(ours.names, np.int64)[ours.items]
        if not np.array_equal(_marks(items, ours.starts, ours.ends, ours.counts), expected):
            raise SystemExit(f"{len(ours):,} {kind} itemsets, and pyfim has {len(counts):,} others")

    return check


def _marks(items, starts, ends, counts):
    """A hash of each itemset with its count, in no order of theirs."""
    sums = np.append(0, _SALT[items].cumsum())
    return np.sort((sums[ends] - sums[starts]) * counts)
