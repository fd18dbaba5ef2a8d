import pytest

from tests.support.memory import (
    build_facts_reply,
    list_model_runs,
    read_account_memory,
    read_pane_memory,
    send_message_with_facts,
    stub_archivist_keep_all,
)
from tests.support.stub_models import StubReply
from zagent.domain.memory.support import CitedMessage

INVENTED_VALUE = "pastry chef in Oslo"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("I bake for a living, mostly pastries, in Oslo", "Bakes pastries in Oslo"),
        ("Soy vegana", "Vegan"),
        ("Vivo em Lisboa", "Lisbon"),
        ("我住在上海，是一名厨师", "住在上海"),
        ("Я живу в Москве", "Москва"),
        ("our ceiling is a quarter million", "ceiling of $250,000"),
        ("about 120k followers", 120000),
        ("We launch next Friday", "Launches on 15 January 2027"),
    ],
)
def test_a_paraphrase_with_the_same_words_and_numbers_is_stored(text, value):
    assert CitedMessage(text).select_value("about.detail", value, "") == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("I love Oslo", "chef in Oslo"),
        ("I am a pastry chef", INVENTED_VALUE),
        ("our ceiling is a quarter million", "ceiling of $1,000,000"),
        ("We sell shoes", "2027-01-15"),
        ("Je fais des gâteaux", "Bakes cakes"),
    ],
)
def test_an_unsupported_value_is_replaced_with_a_verbatim_quote_or_dropped(text, value):
    message = CitedMessage(f"Hello. {text}.")

    assert message.select_value("about.detail", value, text) == text
    assert message.select_value("about.detail", value, value) is None


def test_an_update_may_keep_the_previous_value():
    arguments = ("about.sports", "rowing, chess and judo", "", "rowing and chess")

    assert CitedMessage("I also do judo").select_value(*arguments) == arguments[1]
    assert CitedMessage("ok great").select_value(*arguments) is None


def test_an_acknowledgement_changes_no_memory_through_any_role(stub_harness):
    deal, models = stub_harness.create_deal(), stub_harness.models
    deal.talent.put("/memory/about.city", {"value": "Porto"})
    values = {
        "about.job": INVENTED_VALUE,
        "about.city": "Oslo",
        "rules.job": {"job": [INVENTED_VALUE]},
        "about.pastry_chef_in_oslo": True,
        "pastry.chef.oslo": "ok great",
    }

    def invent_facts(call):
        facts = build_facts_reply(call, values).output["facts"]
        return StubReply(
            output={
                "facts": [fact | {"quote": "ok great"} for fact in facts],
                "forget": [{"path": "about.city", "message": facts[0]["message"]}],
            }
        )

    models.set_default_responder("memory_writer", invent_facts)
    selection = {"keep": list(values), "drop": ["about.city"]}
    models.set_default_responder("archivist", lambda _: StubReply(output=selection))
    for pane in (deal.talent.home, deal.host, deal.visitor):
        for _ in range(2):
            pane.queue_reply(f"You are a {INVENTED_VALUE}.")
            pane.send_message("ok great")
    stub_harness.advance_time(minutes=5)

    assert [fact["value"] for fact in deal.talent.get("/memory")["facts"]] == ["Porto"]
    assert deal.brand.get("/memory")["facts"] == []
    run = list_model_runs(stub_harness, deal.id, "memory_writer")[0]
    assert "does not support" in run.output["dropped"]["about.job"]


@pytest.mark.parametrize("answer", ["yes", "sí", "no"])
def test_an_answer_is_stored_verbatim_with_its_question(stub_harness, answer):
    talent = stub_harness.create_talent()
    stub_archivist_keep_all(stub_harness)
    talent.home.queue_reply("Oslo is lovely. Are you vegan?")
    talent.home.send_message("Hello")

    send_message_with_facts(talent.home, answer, {"about.diet": "vegan", "about.city": "Oslo"})

    expected = {"about.diet": f"Asked “Are you vegan?”, answered “{answer}”"}
    assert read_pane_memory(talent.home) == read_account_memory(talent) == expected
