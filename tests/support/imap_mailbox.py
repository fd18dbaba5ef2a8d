"""An IMAP server whose UIDVALIDITY is the same in every run, so that stored cursors stay valid."""

import os

from tests.support.mail_servers import Dovecot

UID_VALIDITY = 1000


class FixedUidValidityDovecot(Dovecot):
    def __enter__(self):
        super().__enter__()
        maildir = self._home_directory / "users" / "agent" / "Maildir"
        for name in ("cur", "new", "tmp"):
            (maildir / name).mkdir(parents=True)
        (maildir / "dovecot-uidlist").write_text(f"3 V{UID_VALIDITY} N1\n")
        for path in (self._home_directory / "users", *(self._home_directory / "users").rglob("*")):
            os.chown(path, self._home_directory.stat().st_uid, -1)
        return self
