"""A door's part in joining found rooms: asking GitHub, so that the caller's GitHub token goes no further."""

from bus.access.identity import Principal
from bus.contract.rooms import Access, Admit, HowToJoin, Join, RoomsNow, no_such_room
from bus.repos.github import GitHub
from bus.transport import client
from bus.transport.connection import Connection


async def join(bus: Connection, github: GitHub, request: Join, me: Principal, github_token: str | None) -> RoomsNow:
    if github_token and not request.leave:
        how = await client.ask(bus, HowToJoin(), me)
        host, _, path = request.repo.partition("/")
        if how["access"] == Access.GITHUB and host == how["github_host"] and path.count("/") == 1:
            if not (repo := await github.repository(how["github_url"], path, github_token.strip())):
                raise no_such_room()
            return await client.ask(bus, Admit(join=request, github_id=repo.id, current=f"{host}/{repo.path}"), me)
    return await client.ask(bus, request, me)
