import asyncio
import inspect
import time


async def until(condition, seconds=60):
    """Polls a function, plain or async, and returns its first true result."""
    give_up = time.monotonic() + seconds
    while True:
        result = condition()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < give_up, f"the condition did not come true in {seconds} s"
        await asyncio.sleep(0.02)
