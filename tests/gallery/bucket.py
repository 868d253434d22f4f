"""An S3 server on loopback, in this process, whose answers to conditional puts can go wrong."""

import logging
import socket
import threading
from contextlib import contextmanager

from moto.server import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response


class Server:
    """Each function in `faults` answers one conditional put, given a function that performs it."""

    def __init__(self):
        self.faults, self.conditional_puts, self.requests = [], 0, []
        self._app, self._lock = create_backend_app("s3"), threading.Lock()

    def __call__(self, environ, start_response):
        def perform():
            with self._lock:  # Moto's check of a condition and its write are not one step.
                return Response.from_app(self._app, environ, buffered=True)

        self.requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"]))
        conditions = {"HTTP_IF_MATCH", "HTTP_IF_NONE_MATCH"} & environ.keys()
        is_commit = bool(conditions) and environ["REQUEST_METHOD"] == "PUT"
        self.conditional_puts += is_commit
        response = self.faults.pop(0)(environ, perform) if is_commit and self.faults else perform()
        return response(environ, start_response)


def conflict(environ, _perform):
    Request(environ).get_data()
    body = "<Error><Code>ConditionalRequestConflict</Code><Message>Try again.</Message></Error>"
    return Response(body, 409, mimetype="application/xml")


def lost_reply(meanwhile=lambda: None):
    def fault(environ, perform):
        response = perform()
        meanwhile()
        environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        return response

    return fault


@contextmanager
def serving():
    """Yields the server, and the environment of a client that has no other S3 settings."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = Server()
    http = make_server("127.0.0.1", 0, server, threaded=True)
    threading.Thread(target=http.serve_forever, daemon=True).start()
    try:
        yield (
            server,
            {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{http.port}",
                "AWS_ACCESS_KEY_ID": "dummy",
                "AWS_SECRET_ACCESS_KEY": "dummy",
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": "absent",
                "AWS_SHARED_CREDENTIALS_FILE": "absent",
                "BOTO_CONFIG": "absent",
                "no_proxy": "127.0.0.1",
            },
        )
    finally:
        http.shutdown()
        http.server_close()
