"""Reading the fleet. It is always the caller's own tenant's."""

from collections import Counter
from datetime import timedelta

from actors.chain.kinds import Asked
from actors.directory.machines import find_machine
from actors.queries.pages import rows_as, total_of
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.rules.model.state import Circle
from actors.rules.posts import open_asks_go_to
from actors.store.statements import FLEET, LOAD_OF, RECENT_POSTS
from bus import limits
from bus.contract.fleet import FleetMap, GetLoad, GetMap, LeftOffTheMap, LoadHistory, LoadStep, MappedMachine, Traffic
from bus.contract.results import UNTRUSTED
from bus.wire import stamp

DAY = timedelta(seconds=limits.LOAD_KEPT_S)


@answers(GetMap)
async def get_map(reader: Reader, query: GetMap) -> FleetMap:
    circle = await reader.circle(query.circle)
    ours = [member.name for member in circle.members.values() if circle.tenant_of(member.id) == reader.me.tenant]
    concerned = {None: None} | {name.partition("@")[0]: name for name in ours}
    machines = await reader.db.rows(FLEET, reader.me.tenant, limits.MAPPED_MACHINES)
    left = LeftOffTheMap(machines=total_of(machines) - len(machines), sessions=0)
    room = limits.MAPPED_SESSIONS
    for machine in machines:
        sessions = [
            each | {"identity": concerned[each["identity"]]}
            for each in machine["sessions"]
            if each["identity"] in concerned
        ]
        machine["sessions"] = sessions[:room]
        left["sessions"] += len(sessions[room:])
        room -= len(machine["sessions"])
    return {
        "machines": rows_as(MappedMachine, machines),
        "messages": await _messages(reader, circle),
        "left": left,
        "now": stamp(reader.now),
        "trust": UNTRUSTED,
    }


@answers(GetLoad, seated=False)
async def get_load(reader: Reader, query: GetLoad) -> LoadHistory:
    machine = await find_machine(reader.db, reader.me.tenant, query.machine)
    return {
        "machine": query.machine,
        "load": rows_as(LoadStep, await reader.db.rows(LOAD_OF, machine, reader.now - DAY)),
        "now": stamp(reader.now),
    }


async def _messages(reader: Reader, circle: Circle) -> list[Traffic]:
    posts: Counter[tuple[str, str]] = Counter()
    for post in await reader.db.rows(RECENT_POSTS, circle.id, circle.head - limits.MAPPED_ENTRIES, reader.now - DAY):
        author, to = post["author"], {*post["named"], post["replied_to"]}
        if post["kind"] == Asked.kind and not post["named"]:
            to = set(open_asks_go_to(circle, author))
        posts.update((author, id_) for id_ in to - {author} if author in circle.members and id_ in circle.members)
    return [
        {"from": circle.members[author].name, "to": circle.members[to].name, "posts": count}
        for (author, to), count in posts.most_common(limits.MAPPED_EDGES)
    ]
