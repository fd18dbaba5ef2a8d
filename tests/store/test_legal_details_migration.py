"""Migration 0009 moves billing addresses and attributes approvals, and changes no agreement."""

from alembic import command

from tests.support.harness import DealDriver
from tests.support.page_client import create_acting_client, set_grant
from zagent.store.core.schema import build_alembic_config

ADDED_COLUMNS = {
    "accounts": ("legal_details",),
    "offer_versions": ("talent_details", "brand_details"),
    "approvals": ("attribution", "user_email"),
    "audit_entries": ("attribution", "brand_name", "fee", "currency"),
    **dict.fromkeys(
        ("messages", "decisions", "dispatches", "milestones", "mandates"), ("attribution",)
    ),
}


def test_a_stored_billing_address_approval_and_agreement_survive(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    deal, agency = harness.create_deal(), harness.create_user("Northlight", "agency")
    set_grant(agency, deal.talent, can_approve=True)
    deal.talent.put("/payouts", {"payment_details": "IBAN"})
    offer = DealDriver(deal.id, create_acting_client(agency, deal.talent), deal.brand).book()
    path = f"/offers/{offer['id']}"
    agreement = deal.brand.get(f"{path}/agreement")

    with harness.services.db.engine.begin() as connection:
        for table_name, column_names in ADDED_COLUMNS.items():
            for column_name in column_names:
                connection.exec_driver_sql(f"ALTER TABLE {table_name} DROP COLUMN {column_name}")
        connection.exec_driver_sql("ALTER TABLE payouts ADD billing_address TEXT DEFAULT '1 Road'")
        config = build_alembic_config(connection)
        command.stamp(config, "0008")
        command.upgrade(config, "0009")

    assert deal.talent.get("/payouts")["billing_address"] == "1 Road"
    assert "Mara Vale\n1 Road" in deal.brand.get(f"{path}/invoice")["text"]
    assert deal.brand.get(f"{path}/agreement") == agreement
    approvals = deal.brand.get(f"{path}/approvals")["approvals"]
    labels = [approval["attribution"]["label"] for approval in approvals]
    assert labels == ["Nimbus", "Northlight, for Mara Vale"]
