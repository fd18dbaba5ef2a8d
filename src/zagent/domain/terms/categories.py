"""The closed list of brand categories, with synonyms and parents."""

import re

# category: (parent, synonyms)
_CATEGORIES: dict[str, tuple[str | None, str]] = {
    "adult": (None, "adult_content porn"),
    "alcohol": ("beverages", "alcoholic_drinks liquor"),
    "beer": ("alcohol", "brewery"),
    "wine": ("alcohol", "winery champagne"),
    "spirits": ("alcohol", "whisky whiskey vodka gin rum tequila"),
    "automotive": (None, "cars car auto vehicles"),
    "baby": (None, "parenting kids"),
    "beauty": (None, "personal_care grooming"),
    "cosmetics": ("beauty", "makeup make_up"),
    "skincare": ("beauty", "skin_care"),
    "haircare": ("beauty", "hair_care"),
    "fragrance": ("beauty", "perfume"),
    "beverages": (None, "drinks beverage"),
    "energy_drinks": ("beverages", "energy_drink"),
    "soft_drinks": ("beverages", "soda"),
    "coffee": ("beverages", "tea"),
    "cannabis": (None, "cbd marijuana thc"),
    "charity": (None, "nonprofit non_profit"),
    "dating": (None, "dating_app dating_apps"),
    "education": (None, "courses learning edtech"),
    "entertainment": (None, "film movies tv streaming books"),
    "music": ("entertainment", ""),
    "fashion": (None, "clothing apparel"),
    "footwear": ("fashion", "shoes sneakers"),
    "sportswear": ("fashion", "activewear athleisure"),
    "jewellery": ("fashion", "jewelry watches"),
    "finance": (None, "fintech financial_services"),
    "banking": ("finance", "bank credit_cards"),
    "crypto": ("finance", "cryptocurrency nft nfts web3"),
    "insurance": ("finance", ""),
    "investing": ("finance", "trading forex"),
    "loans": ("finance", "lending payday_loans"),
    "fitness": (None, "gym gyms workout workouts exercise fitness_app yoga"),
    "food": (None, "snacks grocery restaurants meal_kits"),
    "fast_food": ("food", ""),
    "gambling": (None, "igaming"),
    "casino": ("gambling", "casinos online_casino slots poker"),
    "betting": ("gambling", "sports_betting sportsbook bookmaker"),
    "lottery": ("gambling", "bingo sweepstakes"),
    "gaming": (None, "video_games games esports"),
    "health": (None, "wellness healthcare"),
    "pharmaceuticals": ("health", "pharma medicine"),
    "supplements": ("health", "vitamins nutrition protein"),
    "weight_loss": ("health", "diet slimming"),
    "home": (None, "furniture home_goods decor appliances"),
    "outdoors": (None, "outdoor camping hiking"),
    "pets": (None, "pet pet_food"),
    "politics": (None, "political"),
    "property": (None, "real_estate"),
    "religion": (None, "religious"),
    "retail": (None, "ecommerce e_commerce shopping"),
    "sports": (None, "sport sporting_goods sports_equipment"),
    "technology": (None, "tech"),
    "electronics": ("technology", "gadgets headphones phones"),
    "software": ("technology", "saas apps vpn"),
    "telecom": ("technology", "telecoms"),
    "tobacco": (None, "cigarettes nicotine"),
    "vaping": ("tobacco", "vape vapes e_cigarettes"),
    "toys": (None, ""),
    "travel": (None, "tourism holidays"),
    "airlines": ("travel", "airline flights"),
    "hotels": ("travel", "hotel hospitality resorts"),
    "weapons": (None, "firearms guns"),
}
CATEGORIES = tuple(sorted(_CATEGORIES))
_BY_SYNONYM = {word: name for name, (_, words) in _CATEGORIES.items() for word in words.split()}


def slugify_text(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def normalize_category(text: str) -> str:
    """Return the canonical category for `text`, or its slug if it is not listed."""
    slug = slugify_text(text)
    return _BY_SYNONYM.get(slug, slug)


def is_known_category(category: str) -> bool:
    return category in _CATEGORIES


def get_category_lineage(category: str) -> tuple[str, ...]:
    """Return `category` followed by its ancestors: `("casino", "gambling")`."""
    parent = _CATEGORIES.get(category, (None, ""))[0]
    return (category, *get_category_lineage(parent)) if parent else (category,)


def is_related_category(first: str, second: str) -> bool:
    """Return whether the categories are equal or one is an ancestor of the other."""
    return first in get_category_lineage(second) or second in get_category_lineage(first)


def is_neighbouring_category(first: str, second: str) -> bool:
    """Return whether the categories differ but share a parent, as footwear and sportswear do."""
    parents = get_category_lineage(first)[1:2]
    return first != second and bool(parents) and parents == get_category_lineage(second)[1:2]


def format_category_label(category: str) -> str:
    return category.replace("_", " ")


def list_category_synonyms(category: str) -> list[str]:
    """Return the names and synonyms of `category` and all of its descendants."""
    return [
        word
        for name, (_, synonyms) in _CATEGORIES.items()
        if category in get_category_lineage(name)
        for word in (name, *synonyms.split())
    ]
