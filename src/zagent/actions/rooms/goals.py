"""Updating a pane's goals."""

from zagent.domain.core.values import Side
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.core.transaction import Transaction


def set_goal(tx: Transaction, room: Room, side: Side, goal: str, status: str) -> None:
    pane = rooms.get_pane(tx, room.id, side)
    if pane.goals.get(goal) != status:
        rooms.panes.update(tx, pane, goals={**pane.goals, goal: status})
