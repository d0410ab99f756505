"""Which other entries may hold the words of one that is erased. The log's own links say so; no words are compared."""

from collections.abc import Iterable, Mapping

from actors.chain import kinds
from actors.chain.entry import Entry


def copies_of(seqs: Iterable[int], entries: Mapping[int, Entry]) -> set[int]:
    """An ask and the specs of the tasks made from it are copies of each other. So are an artifact's versions."""
    asks = {
        entry.fact.task: entry.fact.from_ask
        for entry in entries.values()
        if isinstance(entry.fact, kinds.TaskProposed) and entry.fact.from_ask
    }
    sources = {_source(entries[seq], asks) for seq in seqs} - {None}
    return {seq for seq, entry in entries.items() if _source(entry, asks) in sources}


def _source(entry: Entry, asks: Mapping[str, int]) -> object:
    """Entries with the same source are copies of each other. None for an entry of a kind that is never copied."""
    match fact := entry.fact:
        case kinds.Asked():
            return entry.seq
        case kinds.Specified():
            return asks.get(fact.task, fact.task)
        case kinds.ArtifactPut():  # a version that passed the scan does not hold the secret of one that was held
            return fact.artifact, bool(fact.quarantined)
    return None
