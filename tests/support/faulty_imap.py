"""A minimal IMAP server on loopback that can fail any command. Use it as a context manager."""

import re
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer


class FaultyImapServer(ThreadingTCPServer):
    """Serves `emails`, whose UIDs start at 1, over implicit TLS.

    `failures` maps a pattern for a command to its response. "BYE" closes the connection.
    """

    daemon_threads = True

    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.socket = certificate.create_server_context().wrap_socket(self.socket, server_side=True)
        self.emails, self.failures, self.port = [], {}, self.server_address[1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.wfile.write(b"* OK Ready\r\n")
        for line in self.rfile:
            tag, _, command = line.decode().strip().partition(" ")
            failures = self.server.failures.items()
            failure = next((text for key, text in failures if re.match(key, command)), None)
            if failure == "BYE":
                self.wfile.write(b"* BYE Internal error\r\n")
                return
            data = b"" if failure else self.build_response_data(command)
            self.wfile.write(data + f"{tag} {failure or 'OK Done'}\r\n".encode())

    def build_response_data(self, command):
        emails = self.server.emails
        match command.split():
            case ["CAPABILITY"]:
                return b"* CAPABILITY IMAP4rev1\r\n"
            case ["EXAMINE", *_]:
                return b"* %d EXISTS\r\n* OK [UIDVALIDITY 7] Valid\r\n" % len(emails)
            case ["UID", "SEARCH", *_]:
                uids = b"".join(b" %d" % (index + 1) for index in range(len(emails)))
                return b"* SEARCH%s\r\n" % uids
            case ["UID", "FETCH", uid, "(BODY.PEEK[])"]:
                raw_email = emails[int(uid) - 1]
                return b"* 1 FETCH (BODY[] {%d}\r\n%s)\r\n" % (len(raw_email), raw_email)
        return b""
