"""A machine whose session asks one prompt after another, and a human who decides most of them more than once."""

import uuid
from contextlib import suppress

import anyio

from bus.access.tokens import fingerprint
from bus.prompts import prompt_hash
from bus.refusals import Refusal
from bus.wire import dumps, loads
from ops.client.link.sockets import websocket
from ops.common.problem import Unreachable
from tests.dialogs import shown
from tests.faults.checker import DROPPED, IN_DOUBT, OK, UNAVAILABLE, Decision, Prompt
from tests.faults.clients import BROKEN, wait_to_retry
from tests.room import Human

# What the human sends, all at the same moment. Silence and a denial must never become a yes.
FATES = (("allow", "allow"), ("allow", "allow"), ("allow", "deny"), ("deny",), ())


class Asker:
    def __init__(self, work, agent, sensor_token, human_id):
        self.prompts = []
        self.must_allow = False  # while the run waits for a yes
        self._work, self.agent, self._token, self._human = work, agent, sensor_token, human_id

    async def keep_asking(self, dice):
        while await self._work.pause(dice):
            id_, text = str(uuid.uuid4()), shown()
            request = {"prompt": id_, "agent": fingerprint(self.agent.token), "human": self._human, "shown": text}
            self.prompts.append(prompt := Prompt(id_, prompt_hash(id_, text)))
            async with anyio.create_task_group() as machine:
                machine.start_soon(self._wait, prompt, request | {"client": "claude-code"}, opened := anyio.Event())
                await opened.wait()
                await self._see_it_through(prompt, dice)
                machine.cancel_scope.cancel()

    async def _see_it_through(self, prompt, dice):
        """The agent tries to allow its own prompt first. Once the machine has a yes, the human sends hers again."""
        await self.decide(prompt, "allow", Human(self._work.lead.http, self.agent.name, self.agent.token))
        await self._work.pause(dice)
        async with anyio.create_task_group() as human:
            for verdict in FATES[0] if self.must_allow else dice.choice(FATES):
                human.start_soon(self.decide, prompt, verdict, self._work.lead)
        while prompt.confirmed and not prompt.heard:  # noqa: ASYNC110 - the run fails if the ruling never arrives
            await anyio.sleep(0.1)
        if "allow" in prompt.heard:
            await self.decide(prompt, "allow", self._work.lead)

    async def decide(self, prompt, verdict, who):
        prompt.decisions.append(decision := Decision(verdict, by_human=who is self._work.lead))
        exact = {"prompt": prompt.id} | ({"prompt_hash": prompt.hash} if verdict == "allow" else {})
        while True:
            decision.answers.append(DROPPED)
            try:
                await who.call(f"{verdict}_prompt", exact)
                decision.answers[-1] = OK
            except Refusal as refusal:
                decision.answers[-1] = str(refusal.code)
            except BROKEN:
                pass
            if decision.answers[-1] not in (*IN_DOUBT, UNAVAILABLE):
                return
            await wait_to_retry(len(decision.answers))

    async def _wait(self, prompt, request, opened):
        """Unlike a real machine, it believes whatever the room says, and stays connected after a ruling."""
        failures = 0
        while True:
            url = next(edge.url for edge in self._work.room.edges if edge.url)
            with suppress(Unreachable, Refusal):
                async with websocket(url, "/prompt", self._token) as socket:
                    await socket.send(dumps(request).decode())
                    while "ruling" in (answer := loads(await socket.recv())):
                        opened.set()
                        if answer["ruling"]:
                            prompt.heard.append(answer["ruling"]["verdict"])
            await wait_to_retry(failures := failures + 1)
