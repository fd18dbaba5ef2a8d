"""A thread that was stored with `xn--` addresses still recognizes its participants."""

from alembic import command

from tests.support.mail_driver import FROM_ADDRESS, SITE_URL, MailDriver, build_reply_email
from tests.support.mail_servers import SmtpServer
from zagent.store.core.schema import build_alembic_config

ASCII_ADDRESS = "sam@xn--strae-oqa.example.com"


def test_a_stored_punycode_participant_can_still_reply(create_harness, database_url):
    with SmtpServer() as smtp:
        harness = create_harness(
            smtp_url=smtp.url,
            mail_from=FROM_ADDRESS,
            public_url=SITE_URL,
            database_url=database_url,
        )
        mail_driver = MailDriver(harness, smtp)
        brand = mail_driver.create_verified_brand(Cc=ASCII_ADDRESS)
        with harness.services.db.engine.begin() as connection:
            execute = connection.exec_driver_sql
            execute(f"UPDATE room_participants SET email = '{ASCII_ADDRESS}'")
            execute(f"UPDATE mail_threads SET cc = '[\"{ASCII_ADDRESS}\"]' WHERE side = 'visitor'")
            config = build_alembic_config(connection)
            command.stamp(config, "0027")
            command.upgrade(config, "0028")
            command.stamp(config, "head")
        copies = mail_driver.list_emails_to(ASCII_ADDRESS)

        mail_driver.send_email(build_reply_email(copies[-1], "From Sam.", sender=ASCII_ADDRESS))

        assert len(mail_driver.list_emails_to(ASCII_ADDRESS)) == len(copies) + 1
        participants = brand.person.get(f"{brand.path}/participants")["participants"]
        assert [person["email"] for person in participants[1:]] == ["sam@straße.example.com"]
