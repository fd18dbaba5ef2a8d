"""The title, purpose and prompts of every model role."""

from dataclasses import dataclass

from zagent.agents import (
    agreement_writer,
    archivist,
    asset_readers,
    contract_checker,
    guard,
    memory_writer,
    offer_writer,
    persona_prompts,
    profile_importer,
    script_author,
    setup_prompts,
    simulated_brand,
)


@dataclass(frozen=True)
class RoleDescription:
    title: str
    purpose: str
    prompts: dict[str, str]
    """Keyed by a label for the situation in which each prompt is used."""
    in_rooms: bool = True


def _describe_single_prompt_role(
    title: str, purpose: str, instructions: str, in_rooms: bool = True
) -> RoleDescription:
    return RoleDescription(title, purpose, {"Instructions": instructions}, in_rooms)


_PERSONA_PROMPTS = {
    "Facing the brand": persona_prompts.VISITOR_INSTRUCTIONS,
    "Private pane: a brand’s home": persona_prompts.BRAND_HOME_INSTRUCTIONS,
    "Private pane: an agency’s home": persona_prompts.AGENCY_HOME_INSTRUCTIONS,
    **{
        f"Private pane: {kind} room": text
        for kind, text in persona_prompts.INSTRUCTIONS_BY_ROOM_KIND.items()
    },
    **{
        f"Interview: {role}": f"{text}\n\n{persona_prompts.COMMON_INSTRUCTIONS}"
        for role, text in setup_prompts.INTERVIEWS.items()
    },
}

CATALOGUE = {
    "persona": RoleDescription("Persona", "Answers the person in a pane.", _PERSONA_PROMPTS),
    "wake": RoleDescription(
        "Wake turn",
        "The persona, bringing news from the other pane.",
        {
            "Facing the brand": persona_prompts.WAKE_INSTRUCTIONS_BY_SIDE["visitor"],
            "Private pane": persona_prompts.WAKE_INSTRUCTIONS_BY_SIDE["host"],
            "After the context": persona_prompts.WAKE_TASK,
        },
    ),
    "offer_writer": _describe_single_prompt_role(
        "Offer writer", "Reads agreed terms out of the talk.", offer_writer.WRITER_INSTRUCTIONS
    ),
    "offer_updater": _describe_single_prompt_role(
        "Offer updater", "Reads a change to an offer.", offer_writer.UPDATER_INSTRUCTIONS
    ),
    "agreement_writer": _describe_single_prompt_role(
        "Agreement writer", "Words the agreement for an offer.", agreement_writer.INSTRUCTIONS
    ),
    "contract_checker": _describe_single_prompt_role(
        "Contract checker",
        "Compares a brand’s contract with the agreed terms.",
        contract_checker.INSTRUCTIONS,
    ),
    "memory_writer": RoleDescription(
        "Memory writer",
        "Records facts, notes and flags after a turn.",
        {
            "A talent’s pane": memory_writer.TALENT_INSTRUCTIONS,
            "Any other pane": memory_writer.INSTRUCTIONS,
        },
    ),
    "guard": _describe_single_prompt_role(
        "Guard", "Audits a room once it has gone quiet.", guard.INSTRUCTIONS
    ),
    "archivist": _describe_single_prompt_role(
        "Arvist", "Picks the facts that outlast a room.", archivist.INSTRUCTIONS
    ),
    "asset_summariser": _describe_single_prompt_role(
        "File summariser", "Takes notes on a file.", asset_readers.SUMMARISER_INSTRUCTIONS
    ),
    "asset_reader": _describe_single_prompt_role(
        "File reader", "Answers a question about a file.", asset_readers.READER_INSTRUCTIONS
    ),
    "script_author": _describe_single_prompt_role(
        "Script author", "Writes a script from a brief.", script_author.INSTRUCTIONS, in_rooms=False
    ),
    "profile_importer": _describe_single_prompt_role(
        "Profile importer",
        "Reads talents out of an agency’s page or document.",
        profile_importer.INSTRUCTIONS,
        in_rooms=False,
    ),
    "simulated_brand": _describe_single_prompt_role(
        "Simulated brand",
        "Plays a brand in a rehearsal.",
        simulated_brand.INSTRUCTIONS,
        in_rooms=False,
    ),
}
ROOM_ROLES = [role for role, entry in CATALOGUE.items() if entry.in_rooms]
