"""Migration 0021 lets Stripe payments and claims that were under way finish."""

from alembic import command

from tests.support.booking_driver import BookingDriver, build_stripe_settings
from tests.support.fake_stripe import FakeStripe
from zagent.store.core.schema import build_alembic_config

ADDED_COLUMNS = {
    "checkouts": ("invoice_id", "is_applied"),
    "milestones": ("amount",),
    "invoice_payments": ("offsets_id",),
    "deal_progress": ("claimed_invoice_id", "is_claim_denied", "refund"),
}


def test_stored_claims_and_stripe_payments_can_be_finished(create_harness, database_url):
    with FakeStripe() as stripe:
        harness = create_harness(database_url=database_url, **build_stripe_settings(stripe))
        claimed, split, refunding = (BookingDriver(harness, stripe=stripe) for _ in range(3))
        claimed.submit_step(claimed.brand, "mark-paid")
        split_charge_id = split.pay()
        refunding.pay()
        stripe.refund_status = "pending"
        refunding.submit_step(refunding.talent, "cancel")
        stripe.objects[split_charge_id]["amount_refunded"] = 80000
        stored_states = {claimed.id: "claimed", split.id: "held", refunding.id: "refunded"}
        statements = [
            "ALTER TABLE deal_progress ADD COLUMN money TEXT",
            *(
                f"UPDATE deal_progress SET money = '{money}' WHERE offer_id = '{offer_id}'"
                for offer_id, money in stored_states.items()
            ),
            f"UPDATE checkouts SET refunded = 80000 WHERE offer_id = '{split.id}'",
            f"UPDATE invoices SET paid_amount = 0 WHERE offer_id = '{refunding.id}'",
            *(
                f"ALTER TABLE {table} DROP COLUMN {column}"
                for table, columns in ADDED_COLUMNS.items()
                for column in columns
            ),
        ]
        with harness.services.db.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)
            config = build_alembic_config(connection)
            command.stamp(config, "0020")
            command.upgrade(config, "0021")

        assert claimed.get_payment_view(claimed.talent)["next"] == "Confirm that $2,800 arrived"
        claimed.submit_step(claimed.talent, "confirm-paid")
        assert split.deliver_and_complete()["offer"]["status"] == "COMPLETED"
        assert split.list_stripe_amounts("transfer") == [200000]
        refunding.post_webhook(stripe.complete_refund(stripe.list_objects("refund")[0]["id"]))
        assert refunding.get_payment_view(refunding.brand)["progress"]["money"] == "refunded"
        for booking, paid_amount in ((claimed, 280000), (split, 200000), (refunding, 0)):
            (invoice,) = booking.list_invoices()
            assert (invoice["paid_amount"], invoice["balance"]) == (paid_amount, 0)
