"""Is run with the released code. It deploys the flows that standard input gives, and starts their runs."""

import asyncio
import json
import os
import sys

import surefoot


async def main(given):
    assert surefoot.__file__.startswith(os.environ["PYTHONPATH"]), "this is not the released code"
    async with surefoot.Client() as client:
        await client.flows.deploy(given["flow"])
        for run_id, input in given["inputs"].items():
            await client.start(given["flow"]["name"], input, run_id=run_id)


if __name__ == "__main__":
    asyncio.run(main(json.load(sys.stdin)))
