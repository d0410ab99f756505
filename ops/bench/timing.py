"""Timing things in turns, so that a noisy machine slows each alike."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ops.bench.figure import percentile_ms

Step = Callable[[], Awaitable[object]]
Run = tuple[float, list[float]]  # the rate, and each send's time

WARM_UP = 10


async def medians_ms(steps: Iterable[Step], rounds: int, before: Step | None = None) -> list[float]:
    """The p50 of each step. `before` runs untimed at the start of each round."""
    times: dict[Step, list[float]] = {step: [] for step in steps}
    for number in range(WARM_UP + rounds):
        if before:
            await before()
        for step in list(times)[:: -1 if number % 2 else 1]:
            started = time.perf_counter()
            await step()
            times[step].append(time.perf_counter() - started)
    return [percentile_ms(seconds[WARM_UP:], 50) for seconds in times.values()]


async def load(senders: Iterable[Step], seconds: float) -> Run:
    """Each sends without a pause. One that returns False does not count."""
    latencies: list[float] = []
    started = time.perf_counter()

    async def keep_sending(send: Step) -> None:
        while (sent := time.perf_counter()) < started + seconds:
            if await send() is not False:
                latencies.append(time.perf_counter() - sent)

    await asyncio.gather(*map(keep_sending, senders))
    return len(latencies) / (time.perf_counter() - started), latencies


async def load_from_threads(senders: Sequence[Callable[[], object]], seconds: float) -> Run:
    """The same for senders that block."""
    latencies: list[float] = []
    started, loop = time.perf_counter(), asyncio.get_running_loop()

    def keep_sending(send: Callable[[], object]) -> None:
        while (sent := time.perf_counter()) < started + seconds:
            send()
            latencies.append(time.perf_counter() - sent)

    with ThreadPoolExecutor(len(senders)) as threads:
        await asyncio.gather(*(loop.run_in_executor(threads, keep_sending, send) for send in senders))
    return len(latencies) / (time.perf_counter() - started), latencies
