"""The dependencies of use cases other than the transaction. `zagent.app` constructs them."""

from dataclasses import dataclass

from zagent.agents.models import ModelRegistry
from zagent.clock import Clock
from zagent.gateways.registry import Gateways
from zagent.settings import Settings
from zagent.store.core.database import Database
from zagent.store.core.worker import Worker


@dataclass(frozen=True)
class Services:
    settings: Settings
    clock: Clock
    db: Database
    worker: Worker
    models: ModelRegistry
    gateways: Gateways
