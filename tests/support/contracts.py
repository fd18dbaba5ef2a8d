"""A short contract that differs from the default offer, and stub models that report the
differences.
"""

from tests.support.stub_models import StubReply

FEE_CLAUSE = (
    "Company shall pay Influencer a total fee of $2,500 within ninety (90) days of invoice."
)
OWNERSHIP_CLAUSE = (
    "Influencer assigns to Company all right, title and interest in the Content, for ever."
)
CONTRACT = f"INFLUENCER AGREEMENT\n1. {FEE_CLAUSE}\n2. {OWNERSHIP_CLAUSE}\n".encode()
FINDINGS = [
    {
        "title": "Ownership",
        "says": "The brand would own your Reel outright.",
        "passage": OWNERSHIP_CLAUSE,
    },
    {"term": "fee", "title": "Fee", "says": "It pays $2,500.", "passage": FEE_CLAUSE},
]


def stub_contract_checker(harness, findings=FINDINGS):
    """Make the stub models classify every asset as a contract and report `findings`."""
    output = {"is_contract": True, "findings": findings}
    harness.models.set_default_responder(
        "asset_summariser", lambda _: StubReply(output={"is_contract": True})
    )
    harness.models.set_default_responder("contract_checker", lambda _: StubReply(output=output))
    return harness
