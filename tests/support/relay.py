"""A relay to a server on loopback, which can drop a connection midway."""

import selectors
import socket
import socketserver
import threading
from contextlib import suppress


def readable(sockets, timeout=None):
    """As `select.select`, which fails in a process with over 1,024 open files."""
    with selectors.PollSelector() as selector:
        for one in sockets:
            selector.register(one, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(timeout)]


class Relay(socketserver.ThreadingTCPServer):
    """Clients connect to its `port`. It serves until its `with` block ends."""

    daemon_threads, request_queue_size = True, 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.port = target, self.server_address[1]
        self.mend()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def drop_after(self, size, *, stay_down):
        """Drops the connection that carries that byte, and with `stay_down` all later ones."""
        self._left, self._stays_down, self.dropped = size, stay_down, False

    def mend(self):
        self.drop_after(float("inf"), stay_down=False)

    def finish_request(self, near, address):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as far:
            for side in (near, far):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while True:
                for side in readable([near, far]):
                    if not (chunk := side.recv(16_384)) or self._drops(len(chunk)):
                        return
                    (far if side is near else near).sendall(chunk)

    def _drops(self, size):
        if self.dropped:
            return self._stays_down
        self._left -= size
        self.dropped = self._left < 0
        return self.dropped

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
