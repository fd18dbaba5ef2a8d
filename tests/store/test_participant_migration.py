"""Migration 0010 keeps a brand's reply address and its Cc list working."""

from alembic import command

from tests.support.mail_driver import (
    BRAND_ADDRESS,
    FROM_ADDRESS,
    SITE_URL,
    MailDriver,
    build_reply_email,
)
from tests.support.mail_servers import SmtpServer
from tests.support.page_client import PageClient
from zagent.store.core.schema import build_alembic_config

SAM = "sam@nimbus.example.com"


def test_a_stored_thread_keeps_its_reply_address_and_its_cc(create_harness, database_url):
    with SmtpServer() as smtp:
        harness = create_harness(
            smtp_url=smtp.url,
            mail_from=FROM_ADDRESS,
            public_url=SITE_URL,
            database_url=database_url,
        )
        mail_driver = MailDriver(harness, smtp)
        brand = mail_driver.create_verified_brand(Cc=SAM)
        with harness.services.db.engine.begin() as connection:
            for statement in (
                "DROP TABLE room_participants",
                "DROP INDEX ix_rooms_contact_id",
                "DROP INDEX ix_rooms_signer_id",
                "ALTER TABLE rooms DROP COLUMN contact_id",
                "ALTER TABLE rooms DROP COLUMN signer_id",
                "UPDATE mail_threads SET address = NULL",  # As for a room opened on the page.
            ):
                connection.exec_driver_sql(statement)
            config = build_alembic_config(connection)
            command.stamp(config, "0009")
            command.upgrade(config, "0010")
        copies = mail_driver.list_emails_to(SAM)
        to_brand = mail_driver.get_last_email_to(BRAND_ADDRESS)

        mail_driver.send_email(build_reply_email(copies[-1], "From Sam.", sender=SAM))
        mail_driver.send_email(build_reply_email(to_brand, "From Dana.", Cc=SAM))

        assert len(mail_driver.list_emails_to(SAM)) == len(copies) + 2
        listing = brand.person.get(f"{brand.path}/participants")
        assert [person["kind"] for person in listing["participants"]] == ["member", "cc"]
        sam = harness.create_brand("Sam", SAM)
        assert PageClient(sam).fetch_texts("/dashboard/conversations", ".row-title") == [
            "Mara Vale"
        ]
