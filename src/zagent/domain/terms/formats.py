"""Deliverable formats, and the terms that each requires before it can be priced."""

from dataclasses import dataclass

from zagent.domain.terms.categories import slugify_text

_CONTENT_TERMS = ("paid_usage_days", "exclusivity_days", "due_on")
_IN_PERSON_TERMS = ("location", "starts_on", "hours")


@dataclass(frozen=True)
class Format:
    label: str
    plural: str
    required_terms: tuple[str, ...] = _CONTENT_TERMS
    synonyms: tuple[str, ...] = ()
    is_hourly: bool = False
    """Whether its quantity counts hours, which are delivered together."""

    @property
    def is_in_person(self) -> bool:
        """Whether the work is priced by the hour and blocks its date."""
        return "hours" in self.required_terms


FORMATS: dict[str, Format] = {
    "instagram_reel": Format("Instagram Reel", "Instagram Reels", synonyms=("reel", "ig_reel")),
    "instagram_post": Format("Instagram post", "Instagram posts", synonyms=("ig_post",)),
    "instagram_story": Format(
        "Instagram Story", "Instagram Stories", synonyms=("story", "stories", "ig_story")
    ),
    "instagram_carousel": Format(
        "Instagram carousel", "Instagram carousels", synonyms=("carousel",)
    ),
    "tiktok_video": Format(
        "TikTok video", "TikTok videos", synonyms=("tiktok", "tik_tok", "tiktok_post")
    ),
    "youtube_video": Format(
        "YouTube video", "YouTube videos", synonyms=("youtube", "youtube_dedicated")
    ),
    "youtube_integration": Format("YouTube integration", "YouTube integrations"),
    "youtube_short": Format("YouTube Short", "YouTube Shorts", synonyms=("short",)),
    "x_post": Format("X post", "X posts", synonyms=("tweet", "twitter_post")),
    "facebook_post": Format("Facebook post", "Facebook posts"),
    "linkedin_post": Format("LinkedIn post", "LinkedIn posts"),
    "snapchat_story": Format("Snapchat Story", "Snapchat Stories", synonyms=("snap",)),
    "pinterest_pin": Format("Pinterest pin", "Pinterest pins", synonyms=("pin",)),
    "podcast_ad": Format("podcast ad", "podcast ads", synonyms=("podcast", "podcast_read")),
    "podcast_pre_roll": Format(
        "podcast pre-roll", "podcast pre-rolls", synonyms=("pre_roll", "preroll", "podcast_preroll")
    ),
    "podcast_mid_roll": Format(
        "podcast mid-roll", "podcast mid-rolls", synonyms=("mid_roll", "midroll", "podcast_midroll")
    ),
    "newsletter_ad": Format("newsletter ad", "newsletter ads", synonyms=("newsletter",)),
    "blog_post": Format("blog post", "blog posts", synonyms=("blog",)),
    "ugc_video": Format("UGC video", "UGC videos", synonyms=("ugc",)),
    "livestream_hour": Format(
        "livestream hour",
        "livestream hours",
        synonyms=("livestream", "twitch_stream"),
        is_hourly=True,
    ),
    "work_hour": Format(
        "hour of work", "hours of work", ("due_on",), ("hour", "consulting"), is_hourly=True
    ),
    "appearance": Format(
        "appearance",
        "appearances",
        _IN_PERSON_TERMS,
        ("store_appearance", "event_appearance", "event"),
    ),
    "speaking": Format("talk", "talks", _IN_PERSON_TERMS, ("keynote",)),
    "photo_shoot": Format(
        "photo shoot",
        "photo shoots",
        (*_IN_PERSON_TERMS, "paid_usage_days"),
        ("shoot", "photoshoot"),
    ),
}
_BY_SYNONYM = {
    slugify_text(word): name
    for name, spec in FORMATS.items()
    for word in (name, spec.label, spec.plural, *spec.synonyms)
}


def normalize_format(text: str) -> str:
    """Return the canonical format name for `text`, or its slug if it is not listed."""
    slug = slugify_text(text)
    return _BY_SYNONYM.get(slug) or _BY_SYNONYM.get(slug.removesuffix("s"), slug)


def get_format(name: str) -> Format:
    """Return the `Format` for `name`, treating an unlisted name as content.

    An unlisted format has no rate, so the desk escalates it.
    """
    label = name.replace("_", " ")
    return FORMATS.get(name) or Format(label, label)
