from tests.support.campaigns import add_talents


def test_search_finds_every_word_in_what_is_published(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    add_talents(harness, {"Zoë Ünal": "Trail running, 100% vegan", "Иван Бег": "Running. Éclairs."})
    harness.create_talent("Mara Vale", email="hidden@example.com")
    brand = harness.create_brand("Running Shoes")

    def search_names(query):
        return {talent["name"] for talent in brand.get("/talents", q=query)["talents"]}

    assert search_names("RUNNING") == {"Zoë Ünal", "Иван Бег"}
    assert search_names("zoe running") == search_names("ünal") == search_names("%") == {"Zoë Ünal"}
    assert search_names("иван") == search_names("éclairs") == {"Иван Бег"}
    assert search_names("@mara-vale") == {"Mara Vale"}
    assert (
        search_names("hidden")
        == search_names("gambling")
        == search_names("bio")
        == search_names("_")
        == set()
    )
    [mara] = brand.get("/talents", q="mara")["talents"]
    assert set(mara) == {"name", "handle", "profile", "is_demo"}


def test_search_is_paged_and_for_brands(harness):
    add_talents(harness, {f"Talent {number:02}": "" for number in range(30)})
    brand = harness.create_brand()

    pages = [brand.get("/talents", page=number) for number in (1, 2)]

    assert [page["has_more"] for page in pages] == [True, False]
    names = [talent["name"] for page in pages for talent in page["talents"]]
    assert names == [f"Talent {number:02}" for number in range(30)]
    harness.create_guest_deal().brand.get("/talents", 403)
