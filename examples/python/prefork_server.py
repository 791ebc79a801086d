"""A pre-fork HTTP server: one process writes a store, and its workers follow it.

python prefork_server.py STORE [WORKERS]    # prints the URL that it serves
curl -X PUT -d '[0.5, 1, 2, 3]' URL/7
curl URL/7

A worker answers reads by itself, and passes writes to the writer. A write is
durable when it is answered, and shows in every worker a moment later.
"""

import json
import logging
import multiprocessing
import os
import signal
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

import stowtable

WIDTH = 4
MAX_BODY_BYTES = 4096


class Server(HTTPServer):
    """The listening socket and the follower, which each worker inherits."""

    def __init__(self, path: str) -> None:
        self.view = stowtable.follow(path)
        self.users = self.view.table("users")
        self.writer: Connection
        super().__init__(("127.0.0.1", 0), Handler)
        # Every idle worker wakes for a client, and only one gets it.
        self.socket.setblocking(False)


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 5

    def do_GET(self) -> None:
        try:
            value, found = self.server.users.find(int(self.path[1:]), return_found=True)
        except ValueError as error:
            return self.reply(HTTPStatus.BAD_REQUEST, error=str(error))
        self.reply(
            HTTPStatus.OK if found else HTTPStatus.NOT_FOUND,
            value=value.tolist() if found else None,
            age_seconds=self.server.view.age().total_seconds(),
        )

    def do_PUT(self) -> None:
        try:
            size = int(self.headers.get("Content-Length", 0))
            if not 0 < size <= MAX_BODY_BYTES:
                raise ValueError(f"the body must have 1 to {MAX_BODY_BYTES} bytes")
            value = np.array(json.loads(self.rfile.read(size)), np.float32)
            if not np.isfinite(value).all():
                raise ValueError("the numbers must be finite")
            self.server.writer.send((int(self.path[1:]), value))
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            return self.reply(HTTPStatus.BAD_REQUEST, error=str(error))
        status, message = self.server.writer.recv()
        self.reply(status, error=message)

    def reply(self, status: HTTPStatus, **fields: Any) -> None:
        body = json.dumps(fields | {"worker": os.getpid()}).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def work(server: Server, writer: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The writer's ends must be its alone, so that its exit ends every worker.
    for connection in inherited:
        connection.close()
    server.writer = writer
    while writer not in wait([server.socket, writer]):
        server.handle_request()


def start_worker(server: Server, workers: list[Connection]) -> None:
    ours, theirs = multiprocessing.Pipe()
    workers.append(ours)
    fork = multiprocessing.get_context("fork")
    fork.Process(target=work, args=(server, theirs, workers)).start()
    theirs.close()


def write(users: stowtable.Table, key: int, value: Any) -> tuple[HTTPStatus, Any]:
    try:
        users.insert(key, value)
    except stowtable.InvalidArgumentError as error:
        return HTTPStatus.BAD_REQUEST, str(error)
    except stowtable.Error as error:
        return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
    return HTTPStatus.OK, None


def main(path: str, worker_count: int) -> None:
    logging.basicConfig(level=logging.INFO)
    # Not an exception, which Python would drop if it came during a fork.
    stopping, stop = multiprocessing.Pipe(duplex=False)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.send(None))
    workers: list[Connection] = []
    with stowtable.open(path, feed_interval=0.2) as store:
        users = store.table("users", key_dtype="int64", value_shape=(WIDTH,))
        server = Server(path)
        try:
            for _ in range(worker_count):
                start_worker(server, workers)
            print(f"http://127.0.0.1:{server.server_port}", flush=True)
            while stopping not in (ready := wait([stopping, *workers])):
                for worker in [worker for worker in workers if worker in ready]:
                    try:
                        worker.send(write(users, *worker.recv()))
                    except (EOFError, ConnectionError):
                        workers.remove(worker)
                        worker.close()
                        start_worker(server, workers)
        finally:
            for worker in workers:
                worker.close()


if __name__ == "__main__":
    count = sys.argv[2] if len(sys.argv) == 3 else "4"
    if len(sys.argv) not in (2, 3) or not count.isdecimal() or int(count) == 0:
        sys.exit(__doc__)
    main(sys.argv[1], int(count))
