"""Sample campaigns and talent listings."""

from zagent.actions.accounts.accounts import build_account
from zagent.domain.accounts.accounts import Profile
from zagent.domain.accounts.handles import derive_handle
from zagent.store.accounts import accounts

SPRING_CAMPAIGN = {"name": "Spring launch", "budget": 500000, "currency": "USD"}


SAVE_CAMPAIGN_CALL = ("rule_goal", {"goal": "new-campaign", "ruling": "met"})


def add_talents(harness, bios):
    def insert_accounts(tx):
        new_accounts = [build_account(tx, name, "talent", derive_handle(name)) for name in bios]
        for account in new_accounts:
            account.profile = Profile(bio=bios[account.name])
        accounts.insert_many(tx, new_accounts)

    harness.write(insert_accounts)
