"""Finding tasks and posts that read alike. Trigrams need no word list, so any script works."""

from collections.abc import Iterable, Mapping

from actors.rules.model.state import Task
from bus import limits
from bus.wire import Json

THRESHOLD = 0.4
COMPARED_CHARS = 300


def similar(spec: Json, tasks: Iterable[Task], words: Mapping[int, Json]) -> list[Task]:
    mine = _features(spec)
    scored = [
        (max(map(_overlap, mine, _features(words[task.spec_seq]))), task) for task in tasks if task.spec_seq in words
    ]
    best = sorted(scored, key=lambda pair: -pair[0])[: limits.SIMILAR_TASKS]
    return [task for score, task in best if score >= THRESHOLD]


def read_alike(one: str, other: str) -> bool:
    return _overlap(_trigrams(one[:COMPARED_CHARS]), _trigrams(other[:COMPARED_CHARS])) >= THRESHOLD


def _features(spec: Json) -> list[set[str]]:
    return [_trigrams(spec["title"]), _trigrams(f"{spec['title']} {spec['requirement'][:COMPARED_CHARS]}")]


def _trigrams(text: str) -> set[str]:
    return {f" {word} "[at : at + 3] for word in text.casefold().split() for at in range(len(word))}


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)
