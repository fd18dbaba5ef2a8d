"""The persona's tool for querying a shared asset."""

from typing import Annotated

from pydantic import Field

from zagent.agents.tool import Tool
from zagent.domain.core.values import Name, Text


class ReadAsset(Tool):
    """Ask one focused question about a file or link in <assets>, when its summary there does not
    settle it and its text is not in <shared_files>. The reader sees the original and your
    question, and nothing of this conversation."""

    tool_name = "read_asset"
    asset: Annotated[Name, Field(description="Its label in <assets>, such as v1.")]
    question: Annotated[Text, Field(max_length=1000)]
