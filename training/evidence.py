"""The evidence for each training table, with each candidate's true agreement. It is cached."""

import os
import pickle
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from clustervet import InputError, open_table
from clustervet.decision.analysis import analyse
from clustervet.decision.evidence.table import EvidenceTable
from clustervet.graph.partitions import Partitions
from training.cases import Case


class Example(NamedTuple):
    case: Case
    evidence: EvidenceTable
    agreement: np.ndarray  # (candidates,) adjusted Rand index with the closest reference
    true_k: set[int]
    seconds: float

    @property
    def is_one(self):
        return self.true_k == {1}


def gather(cases, seed, cache, processes):
    """An example for each case that `select` does not refuse."""
    cache.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(processes, initializer=_use_one_thread) as pool:
        examples = list(pool.map(partial(_cached, seed, cache), cases, chunksize=4))
    return [example for example in examples if example]


def _use_one_thread():
    os.environ["CLUSTERVET_THREADS"] = "1"
    threadpool_limits(1)


def _cached(seed, cache, case):
    path = cache / f"{case.kind}.{case.name}.{case.draw}.{seed}.pickle"
    if not path.exists():
        try:
            example = examine(case, seed)
        except InputError as error:
            print(f"{path.stem}: {error}", file=sys.stderr)
            example = None
        path.with_suffix(".draft").write_bytes(pickle.dumps(example))
        path.with_suffix(".draft").replace(path)
    return pickle.loads(path.read_bytes())


def examine(case, seed):
    X, references = case.make(seed)
    start = time.process_time()
    analysis = analyse(open_table(X))
    if not len(analysis.evidence.k):
        return None
    seconds, agreement = time.process_time() - start, []
    for reference in references[analysis.sample.positions].T:
        scored = np.flatnonzero(reference > 0)
        partitions = Partitions.of([reference, *(each.labels for each in analysis.candidates)])
        agreement.append(partitions.at(scored).matches().rand[0, 1:])
    true_k = {len(set(reference[reference > 0])) for reference in references.T}
    evidence = analysis.evidence._replace(rand=analysis.evidence.rand.astype(np.float16))
    return Example(case, evidence, np.max(agreement, axis=0), true_k, seconds)
