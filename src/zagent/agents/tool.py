"""The base class of persona tools."""

from typing import ClassVar

from zagent.domain.core.values import Value


class Tool(Value):
    tool_name: ClassVar[str]
