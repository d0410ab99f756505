"""What the targets share: a file for the input, and changes to JSON that leave it JSON."""

import json
import random
import tempfile
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
ODD = (None, True, 0, -1, 1.0, 0.5, 2**53, 2**64 - 1, 1e308, "", "x", "\x1b[2J", "0001-01-01T00:00+23:59", [], [[]], {})
DEEP = 500


def with_file(data, use):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        return use(Path(file.name))


def lines_of(values):
    return "".join(f"{json.dumps(value)}\n" for value in values).encode()


def mutate(data, seed, mutate_bytes):
    """Change one value in JSON lines. Returns None where libFuzzer should change bytes instead."""
    chance = random.Random(seed)
    try:
        lines = [json.loads(line) for line in data.splitlines()]
        if chance.random() < 0.2 or not (places := list(_places(lines))):
            return None
        (holder, key), (other, other_key) = chance.choice(places), chance.choice(places)
        copy = json.loads(json.dumps(other[other_key]))
        match chance.randrange(12):
            case 0 | 1:
                del holder[key]
            case 2 | 3:
                holder[key] = copy
            case 4 if isinstance(holder, dict):
                holder[str(other_key)] = copy
            case 5:
                lines.insert(chance.randrange(len(lines)), chance.choice(lines))
            case 6 | 7 if isinstance(holder[key], str):
                text = holder[key].encode()
                holder[key] = mutate_bytes(text, len(text) + 16).decode(errors="replace")
            case 8 if chance.random() < 0.2:
                holder[key] = json.loads("[" * DEEP + "]" * DEEP)
            case _:
                holder[key] = chance.choice(ODD)
        return lines_of(lines)
    except (ValueError, RecursionError):
        return None


def _places(holder, depth=6):
    if depth and isinstance(holder, dict | list):
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            yield from _places(holder[key], depth - 1)
