"""The platforms that a media kit's channels are on."""

from dataclasses import dataclass

from zagent.domain.terms.categories import slugify_text


@dataclass(frozen=True)
class Platform:
    label: str
    profile_url: str = ""
    """The URL of a profile, with `{}` for its handle."""
    audience_noun: str = "followers"


PLATFORMS = {
    "instagram": Platform("Instagram", "https://www.instagram.com/{}"),
    "tiktok": Platform("TikTok", "https://www.tiktok.com/@{}"),
    "youtube": Platform("YouTube", "https://www.youtube.com/@{}", "subscribers"),
    "x": Platform("X", "https://x.com/{}"),
    "facebook": Platform("Facebook", "https://www.facebook.com/{}"),
    "linkedin": Platform("LinkedIn", "https://www.linkedin.com/in/{}"),
    "snapchat": Platform("Snapchat", "https://www.snapchat.com/add/{}", "subscribers"),
    "pinterest": Platform("Pinterest", "https://www.pinterest.com/{}"),
    "threads": Platform("Threads", "https://www.threads.com/@{}"),
    "twitch": Platform("Twitch", "https://www.twitch.tv/{}"),
    "podcast": Platform("Podcast", audience_noun="listeners"),
    "newsletter": Platform("Newsletter", audience_noun="subscribers"),
    "blog": Platform("Blog", audience_noun="readers"),
}
_SYNONYMS = {"twitter": "x", "ig": "instagram", "tik_tok": "tiktok", "yt": "youtube"}


def normalize_platform(text: str) -> str:
    """Return the key in `PLATFORMS` for `text`, or `text` if the platform is not listed."""
    slug = slugify_text(text)
    return slug if slug in PLATFORMS else _SYNONYMS.get(slug, text)


def get_platform(name: str) -> Platform:
    return PLATFORMS.get(name) or Platform(name)
