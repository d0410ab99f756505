"""What a machine connects to while one of its sessions shows a dialog. The prompt is open as long as the socket is."""

import asyncio
import uuid
from collections import Counter
from contextlib import suppress

import anyio
from nats.aio.msg import Msg
from starlette.requests import Request
from starlette.websockets import WebSocket, WebSocketDisconnect

from bus import limits
from bus.contract.prompts import ClosePrompt, MachineHuman, OpenPrompt, ReportLastWords, WhoseMachine
from bus.contract.results import Nothing
from bus.door.cache import Caller
from bus.door.gate import Door
from bus.door.http import read_json, refusal_response
from bus.refusals import Code, Refusal
from bus.transport import client, subjects
from bus.wire import dumps, loads


class PromptSockets:
    def __init__(self, sensors: Door) -> None:
        self._sensors = sensors
        self._open: Counter[str] = Counter()  # by machine

    async def whose(self, request: Request) -> MachineHuman:
        return await self._sensors.call(await self._sensors.admit(request), WhoseMachine())

    async def last_words(self, request: Request) -> Nothing:
        sensor = await self._sensors.admit(request)
        return await self._sensors.call(sensor, ReportLastWords.parse(await read_json(request)))

    async def serve(self, socket: WebSocket) -> None:
        try:
            sensor = await self._sensors.admit(socket)
            if self._open[sensor.principal.id] >= limits.OPEN_PROMPTS:
                raise Refusal(Code.RATE_LIMITED, f"{limits.OPEN_PROMPTS} prompts of this machine are open.")
        except Refusal as refusal:
            await socket.send_denial_response(refusal_response(refusal))
            return
        self._open += (one := Counter([sensor.principal.id]))
        try:
            with suppress(WebSocketDisconnect):
                await socket.accept()
                await self._converse(socket, sensor)
        finally:
            self._open -= one

    async def _converse(self, socket: WebSocket, sensor: Caller) -> None:
        try:
            prompt = (await _first_message(socket)).model_copy(update={"connection": str(uuid.uuid4())})
        except Refusal as refusal:
            await _refuse(socket, refusal)
            return
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_open, socket, sensor, prompt)
                while (await socket.receive())["type"] != "websocket.disconnect":
                    pass
                tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                closing = ClosePrompt(prompt=prompt.prompt, connection=prompt.connection or "")
                await client.tell(self._sensors.bus, closing, sensor.principal)

    async def _keep_open(self, socket: WebSocket, sensor: Caller, prompt: OpenPrompt) -> None:
        """Subscribe first and open second. After any news or gap, opening it again also reads its ruling."""
        bus, news, ruling = self._sensors.bus, asyncio.Event(), None

        async def receive(message: Msg) -> None:
            if message.data:  # an empty one only asked whether anyone listens
                news.set()

        with suppress(WebSocketDisconnect), bus.on_reconnect(news.set):
            try:
                async with bus.subscription(subjects.prompt(sensor.principal.tenant, prompt.prompt), receive):
                    while ruling is None:
                        news.clear()
                        standing = await self._sensors.call(sensor, prompt)
                        await socket.send_text(dumps(standing).decode())
                        if (ruling := standing["ruling"]) is None:
                            await news.wait()
            except Refusal as refusal:
                await _refuse(socket, refusal)


async def _first_message(socket: WebSocket) -> OpenPrompt:
    try:
        async with asyncio.timeout(limits.REQUEST_READ_S):
            return OpenPrompt.parse(loads(await socket.receive_text()))
    except (TimeoutError, ValueError, KeyError):
        raise Refusal(Code.INVALID, "Send the prompt at once, as one text message of JSON.") from None


async def _refuse(socket: WebSocket, refusal: Refusal) -> None:
    await socket.send_text(dumps({"refusal": refusal.to_json()}).decode())
    await socket.close()
