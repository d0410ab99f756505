"""The server's own machine accepts its human, so that she sees and decides its sessions' prompts."""

from typing import cast

from actors.host import Host
from bus.contract.prompts import MachineHuman, WhoseMachine
from ops.common.credentials import save_token
from ops.common.home import Home


async def accept_if_signed_in(home: Home, host: Host, login_token: str, sensor_token: str) -> None:
    """Only if the human whom the room has for this machine is the one who is signed in on it."""
    human, sensor = await host.directory.holder_of(login_token), await host.directory.holder_of(sensor_token)
    if human and sensor:
        whose = cast(MachineHuman, await host.prompts.answer(WhoseMachine(), sensor))
        if whose["human_id"] == human.id:
            save_token(home, home.human_file, human.id)
