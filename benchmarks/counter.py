"""The loopback service of the order flow: GET /N answers {"n": N + 1}."""

import asyncio
import sys

import uvloop


class Counter(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport, self._buffer = transport, b""

    def data_received(self, data):
        *requests, self._buffer = (self._buffer + data).split(b"\r\n\r\n")
        for request in requests:
            body = b'{"n": %d}' % (int(request.split()[1][1:]) + 1)
            head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(body)
            self._transport.write(head + body)


async def serve(port):
    server = await asyncio.get_running_loop().create_server(Counter, "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
