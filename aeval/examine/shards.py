"""Splits the selected skills between parallel jobs. Each job works out the same split for itself."""

import heapq
import re
from collections.abc import Mapping

from aeval.config.ci import read_variables
from aeval.errors import UsageError
from aeval.records.result import Shard


def parse_shard(flag: str | None) -> Shard | None:
    """From `--shard I/N`, or else from GitLab's `parallel:`."""
    if not (text := flag or read_variables().shard):
        return None
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        source = "--shard" if flag else "CI_NODE_INDEX/CI_NODE_TOTAL"
        raise UsageError(f"{source} must be I/N with I from 1 to N, as in 2/3, not {text!r}.")
    return Shard(int(match[1]), int(match[2]))


def share(weights: Mapping[str, int], shard: Shard) -> set[str]:
    """The skills that fall to this shard. They are dealt heaviest first, each to the least loaded job."""
    loads = [(0, index) for index in range(1, shard.total + 1)]
    ours = set()
    for path in sorted(weights, key=lambda path: (-weights[path], path)):
        load, index = loads[0]
        heapq.heapreplace(loads, (load + weights[path], index))
        if index == shard.index:
            ours.add(path)
    return ours
