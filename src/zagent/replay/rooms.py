"""Scripted rooms: storing a script, opening a room for it, listing its lines and rewinding."""

from dataclasses import dataclass
from typing import Literal

from zagent.actions.accounts.accounts import create_guest
from zagent.actions.core.authorization import (
    Actor,
    authorize_room,
    require_operator,
    require_scripts_enabled,
)
from zagent.actions.operations.placeholder_accounts import get_or_create_placeholder_account
from zagent.actions.rooms.rooms import create_room
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import InvalidError, NotFoundError
from zagent.domain.core.values import Line, Role, Side, Value
from zagent.domain.rooms.rooms import Room
from zagent.domain.rooms.tape import TapePosition
from zagent.replay import library
from zagent.replay.parser import parse_script
from zagent.replay.script import Script
from zagent.store import rooms, tapes
from zagent.store.accounts import (
    accounts,
    find_account_by_handle,
    list_accounts_by_name,
)
from zagent.store.core.transaction import Transaction
from zagent.store.users import find_user_by_email, list_user_accounts


class RoomOptions(Value):
    """An account is given by handle, id, address or name. Without one, a stand-in plays."""

    talent_account: Line | None = None
    brand_account: Line | None = None
    guest_brand: bool = False
    real_room: bool = False
    send_emails: bool = False

    def check_consistency(self) -> None:
        if self.real_room and not (self.talent_account and self.brand_account):
            raise InvalidError("A real room needs both a talent account and a brand account.")
        if self.send_emails and not self.real_room:
            raise InvalidError(
                "Only a real room can send emails: add --real-room and both accounts."
            )


@dataclass(frozen=True)
class ScriptedRoom:
    room: Room
    talent: Account
    visitor: Account
    brand: Account
    """The account that the visitor has after signing in."""


@dataclass(frozen=True)
class ScriptLine:
    side: Side
    line: int
    text: str
    played: bool


@dataclass(frozen=True)
class ScriptLines:
    name: str
    lines: list[ScriptLine]


def _resolve_account(tx: Transaction, identifier: str, role: Role) -> Account:
    """Return the one account of `role` whose handle, id, email or name is `identifier`."""
    exact_match = find_account_by_handle(tx, identifier) or accounts.get(tx, identifier)
    if exact_match and exact_match.role == role:
        candidates = [exact_match]
    elif user := find_user_by_email(tx, identifier):
        candidates = [row for row in list_user_accounts(tx, user.id) if row.role == role]
    else:
        candidates = list_accounts_by_name(tx, identifier, role)
    candidates = [
        account for account in candidates if not account.deleted_at and not account.is_placeholder
    ]
    if len(candidates) > 1:
        handles = ", ".join(account.handle for account in candidates[:10])
        raise InvalidError(
            f"Several {role} accounts are named '{identifier}'. Give a handle: {handles}."
        )
    if not candidates:
        raise InvalidError(f"No {role} account has the handle, id, address or name '{identifier}'.")
    return candidates[0]


def open_scripted_room(
    tx: Transaction,
    script: Script,
    options: RoomOptions,
    past_the_end: Literal["live", "fail"] = "live",
) -> ScriptedRoom:
    """Open a deal room that runs `script`, without authorizing the caller.

    This is for the CLI, whose user has database access. Other callers use `create_scripted_room`.
    """
    require_scripts_enabled(tx)
    options.check_consistency()

    def resolve_party(identifier: str | None, name: str, role: Role) -> Account:
        return (
            _resolve_account(tx, identifier, role)
            if identifier
            else get_or_create_placeholder_account(tx, name, role)
        )

    talent = resolve_party(options.talent_account, script.talent, "talent")
    brand = resolve_party(options.brand_account, script.brand, "brand")
    visitor = create_guest(tx) if options.guest_brand or script.guest else brand
    position = TapePosition(
        tape_id=tapes.save_tape(tx, script.build_tape(), script.source),
        past_the_end=past_the_end,
        send_emails=options.send_emails,
        desk_seed=script.seed,
        days_ahead=(script.today - tx.now.date()).days,
    )
    room_fields = {"tape": position, "mandate": script.mandate, "listed": options.real_room}
    return ScriptedRoom(
        create_room(tx, "deal", talent, visitor, **room_fields), talent, visitor, brand
    )


def find_pushed_script(tx: Transaction, name: str) -> Script | None:
    row = tapes.pushed_scripts.get(tx, name)
    return parse_script(row.source, f"{name}.zas") if row else None


def push_script(tx: Transaction, actor: Actor, source: str, file: str = "script.zas") -> Script:
    """Store a script, replacing any of the same name. Existing rooms retain their tape."""
    require_operator(actor)
    require_scripts_enabled(tx)
    script = parse_script(source, file)
    tapes.save_pushed_script(tx, script.name, script.source)
    return script


def list_scripts(tx: Transaction, actor: Actor) -> list[str]:
    require_operator(actor)
    return sorted(
        {*tapes.list_pushed_script_names(tx), *(path.stem for path in library.scripts_in())}
    )


def create_scripted_room(
    tx: Transaction, actor: Actor, name: str, options: RoomOptions | None = None
) -> Room:
    """Open a manually controlled room for the pushed, or else bundled, script `name`."""
    require_operator(actor)
    require_scripts_enabled(tx)
    path = library.find_bundled_scenario(name)
    script = find_pushed_script(tx, name) or (library.read_script(path) if path else None)
    if script is None:
        raise NotFoundError("script")
    return open_scripted_room(tx, script, options or RoomOptions()).room


def _authorize_scripted_room(
    tx: Transaction, actor: Actor, room_id: str
) -> tuple[Room, TapePosition, Side | None]:
    """Lock the room and return it with its tape position and the actor's side.

    The side is None for an operator who plays neither side and so can read both.
    """
    room, side = rooms.rooms.get(tx, room_id, lock=True), None
    if actor.account.role != "operator" or actor.operator_side:
        side = authorize_room(tx, actor, room_id).side
    if room is None or room.tape is None:
        raise NotFoundError("script" if room else "room")
    require_scripts_enabled(tx)
    return room, room.tape, side


def list_script_lines(tx: Transaction, actor: Actor, room_id: str) -> ScriptLines:
    """Return the scripted user messages of the actor's side, or of both for an operator."""
    _, position, side = _authorize_scripted_room(tx, actor, room_id)
    tape = tapes.load_tape(tx, position.tape_id)
    lines = [
        ScriptLine(turn.side, turn.line, turn.text, turn_index <= position.turns.get(turn.side, -1))
        for turn_index, turn in enumerate(tape.turns)
        if side in (None, turn.side)
    ]
    return ScriptLines(tape.name, lines)


def rewind_script(tx: Transaction, actor: Actor, room_id: str) -> ScriptLines:
    """Reset the tape cursors. Messages and offers are unchanged."""
    room, position, _ = _authorize_scripted_room(tx, actor, room_id)
    rooms.rooms.update(tx, room, tape=position.rewind())
    return list_script_lines(tx, actor, room_id)
