"""The lines of an export or a proof: a header, then each entry with its hash, salt and content."""

from actors.chain.entry import FORMAT
from bus.contract.sharing import BEFORE_SHARING
from bus.wire import Json, dumps


def header_line(circle: str, size: int, head: str, **signature: str) -> str:
    """`signature` is the `checkpoint` and its `key`, where the log could be signed."""
    return dumps({"format": FORMAT, "circle": circle, "size": size, "head": head} | signature).decode()


def proof_header_line(circle: str, task: str, checkpoint: str, key: str, issuers: Json) -> str:
    """`issuers` names those who issued a token that a step was taken with, in case no entry does."""
    header = {"format": FORMAT, "circle": circle, "task": task, "checkpoint": checkpoint, "key": key}
    return dumps(header | ({"issuers": issuers} if issuers else {})).decode()


def entry_line(entry: str, hash_: str, salt: str | None, content: str | None, path: list[str] | None = None) -> str:
    """Built from the stored text, unparsed, so that an export shows exactly what the database holds."""
    proven = "" if path is None else f',"path":{dumps(path).decode()}'
    return f'{{"entry":{entry},"hash":"{hash_}","salt":{dumps(salt).decode()},"content":{content or "null"}{proven}}}'


def withheld_line(entry: str, hash_: str) -> str:
    """In a guest's export: an entry whose words are from before the sharing."""
    return f'{{"entry":{entry},"hash":"{hash_}","salt":null,"content":null,"withheld":"{BEFORE_SHARING}"}}'
