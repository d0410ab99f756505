"""What a waker connects to: its inbox as a websocket, or read once for one that subscribes on the bus itself."""

from contextlib import suppress

import anyio
from starlette.requests import Request
from starlette.websockets import WebSocket, WebSocketDisconnect

from bus.contract.inbox import OpenPointers
from bus.contract.results import AnyResult
from bus.door.cache import Caller
from bus.door.gate import Door
from bus.door.http import refusal_response
from bus.refusals import Refusal
from bus.transport import subjects
from bus.wire import dumps
from mcp_edge.subscriptions import Subscription, Subscriptions

TRY_AGAIN_LATER = 1013  # RFC 6455's registry of close codes


class Wakers:
    def __init__(self, door: Door, subscriptions: Subscriptions) -> None:
        self._door = door
        self._subscriptions = subscriptions

    async def read(self, request: Request) -> AnyResult:
        return await self._inbox(await self._door.admit(request))

    async def subscribe(self, socket: WebSocket) -> None:
        """The first message is the whole inbox; each later one is a notice. A pong is the ping's id, sent back."""
        with suppress(WebSocketDisconnect):
            try:
                caller = await self._door.admit(socket)
                async with self._subscriptions.to_inbox_of(caller.principal) as subscription:
                    inbox = await self._inbox(caller)
                    await socket.accept()
                    await socket.send_text(dumps(inbox).decode())
                    del inbox  # up to 1,000 pointers, which an idle waker should not pin
                    await self._tell_the_map(caller)
                    await self._relay(socket, caller, subscription)
                await self._tell_the_map(caller)
            except Refusal as refusal:
                await socket.send_denial_response(refusal_response(refusal))

    async def _relay(self, socket: WebSocket, caller: Caller, subscription: Subscription) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._forward, socket, caller, subscription)
            while (message := await socket.receive())["type"] != "websocket.disconnect":
                if reply := subscription.pings.pop(message.get("text") or "", None):
                    await self._door.bus.publish(reply)
            tasks.cancel_scope.cancel()

    async def _forward(self, socket: WebSocket, caller: Caller, subscription: Subscription) -> None:
        with suppress(WebSocketDisconnect):
            try:
                while True:
                    notice = await subscription.next()
                    await socket.send_text(
                        dumps(await self._inbox(caller) if notice.get("reread") else notice).decode()
                    )
            except Refusal:  # the waker connects again, and learns why then
                await socket.close(TRY_AGAIN_LATER)

    async def _tell_the_map(self, caller: Caller) -> None:
        await self._door.bus.publish(subjects.changes(caller.principal.tenant), subjects.Changed.FLEET.encode())

    async def _inbox(self, caller: Caller) -> AnyResult:
        me = caller.principal
        whose = {"identity": me.name, "subject": subjects.inbox(me.tenant, me.id)}
        return {**whose, **await self._door.call(caller, OpenPointers())}
