"""A TCP proxy in front of a server, which loses the answer to one request."""

import asyncio
import contextlib
import re


@contextlib.asynccontextmanager
async def losing_answer_to(words, url):
    """Yields a URL that leads through the proxy. The first request with these words arrives, and the line drops."""
    port, left = re.search(r":(\d+)/", url)[1], [words.encode()]

    async def serve(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        is_doomed = False

        async def forward():
            nonlocal is_doomed
            while data := await from_client.read(65_536):
                if left and re.search(rb"(?<![A-Z])" + left[0] + rb"(?![A-Z ])", data):
                    is_doomed = bool(left.pop())
                to_server.write(data)
            to_server.close()

        forwarding = asyncio.create_task(forward())
        while (data := await from_server.read(65_536)) and not is_doomed:
            to_client.write(data)
        forwarding.cancel()
        to_client.close()
        to_server.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield url.replace(f":{port}/", f":{server.sockets[0].getsockname()[1]}/")
    finally:
        server.close()
