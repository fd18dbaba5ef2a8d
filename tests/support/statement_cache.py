"""One cache of compiled SQL for every test database in this process.

SQLAlchemy caches by engine, so each test would compile every statement again.
"""


class _StatementCache(dict):
    """SQLAlchemy's keys start with the engine's dialect instance, which this replaces by name."""

    def get(self, key, default=None):
        return super().get((key[0].name, *key[1:]), default)

    def __setitem__(self, key, compiled_statement):
        super().__setitem__((key[0].name, *key[1:]), compiled_statement)


_statement_cache = _StatementCache()


def share_statement_cache(db):
    db.engine.update_execution_options(compiled_cache=_statement_cache)
