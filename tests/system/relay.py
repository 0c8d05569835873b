"""Stands between a node and a server on loopback, and breaks their connections on cue."""

import socket
import threading
from contextlib import suppress


class Relay:
    """`meddle(sent, reply)` sees all that a client has lately sent, and each piece of a reply.

    If it returns true, that piece is lost, and the connection with it. `edit(piece)` gives what
    to pass on of each piece that a client sends.
    """

    def __init__(self, port):
        self.target = ("127.0.0.1", port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.meddle = None
        self.edit = bytes
        self.is_open = True
        self.speaking = threading.Event()
        self.speaking.set()
        self.sockets = set()

    def __enter__(self):
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()

    def cut(self):
        """Ends every connection, and each new one."""
        self.is_open = False
        self.speaking.set()
        self.end(*self.sockets)

    def fall_silent(self):
        self.speaking.clear()

    def mend(self):
        self.is_open = True
        self.speaking.set()

    def end(self, *sockets):
        for each in sockets:
            self.sockets.discard(each)
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def accept(self):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def serve(self, client):
        with client, suppress(OSError), socket.create_connection(self.target) as server:
            for each in client, server:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.sockets |= {client, server}
            sent = bytearray()
            replies = threading.Thread(target=self.pour, args=(server, client, sent, True))
            replies.start()
            self.pour(client, server, sent, False)
            replies.join()

    def pour(self, source, sink, sent, is_reply):
        with suppress(OSError):
            while (piece := source.recv(1 << 16)) and self.speaking.wait() and self.is_open:
                if not is_reply:
                    piece = self.edit(piece)
                    sent[:] = sent[-(1 << 16) :] + piece
                elif (meddle := self.meddle) and meddle(bytes(sent), piece):
                    break
                sink.sendall(piece)
        self.end(source, sink)
