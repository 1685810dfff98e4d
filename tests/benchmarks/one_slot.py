"""Let several runs share a llama.cpp server, each as if it had the embedded model to itself.

    python -m tests.benchmarks.one_slot SERVER_PORT PORT

A server writes several replies at once for little more than one costs. But a run that sees several
slots asks for several replies ahead, which is another search. This relay tells each run that there
is one slot, and passes all else on unchanged, hang-ups included.
"""

import asyncio
import re
import sys
from contextlib import closing, suppress
from functools import partial

SLOTS = re.compile(rb'"total_slots":\d\b')


async def pass_on(reader, writer):
    with closing(writer), suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            writer.write(SLOTS.sub(b'"total_slots":1', data))
            await writer.drain()


async def relay(server_port, from_run, to_run):
    from_server, to_server = await asyncio.open_connection("127.0.0.1", server_port)
    await asyncio.gather(pass_on(from_run, to_server), pass_on(from_server, to_run))


async def main():
    server_port, port = map(int, sys.argv[1:])
    listener = await asyncio.start_server(partial(relay, server_port), "127.0.0.1", port)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
