"""Reading one's own channels."""

from actors.directory.channels import host_of
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.store.statements import CHANNELS_OF, PUBLIC_PUSH_KEY
from bus.contract.channels import ChannelList, ChannelState, ListChannels
from bus.wire import Json, stamp


@answers(ListChannels, seated=False)
async def list_channels(reader: Reader, _: ListChannels) -> ChannelList:
    rows = await reader.db.rows(CHANNELS_OF, reader.me.id, reader.now)
    channels = [_state(row, reader.me.token) for row in rows]
    return {"channels": channels, "push_key": await reader.db.value(PUBLIC_PUSH_KEY)}


def _state(row: Json, token: str) -> ChannelState:
    return {
        "id": row["id"][:8],
        "format": row["format"],
        "host": host_of(row["url"]),
        "device": row["device"],
        "this": row["browser"] == token,
        "called_at": row["called_at"] and stamp(row["called_at"]),
        "outcome": row["outcome"],
        "failures": row["failures"],
        "retry_at": row["retry_at"] and stamp(row["retry_at"]),
    }
