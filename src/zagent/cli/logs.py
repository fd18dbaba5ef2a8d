"""Logging as JSON lines. Exception messages are omitted, because they may quote user content."""

import logging
import traceback
from datetime import UTC, datetime

import orjson

_STANDARD_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonLinesFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage().strip(),
            **{
                name: value
                for name, value in vars(record).items()
                if name not in _STANDARD_RECORD_FIELDS
            },
        }
        if record.exc_info and record.exc_info[0]:
            frames = traceback.extract_tb(record.exc_info[2])
            line["exception"] = record.exc_info[0].__name__
            line["frames"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return orjson.dumps(line, default=str).decode()


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLinesFormatter())
    # Libraries stay at WARNING, because lower levels log addresses and message bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("zagent").setLevel(level.upper())
