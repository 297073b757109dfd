"""Phrases that messages share."""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun.

    >>> counted(1, "page"), counted(1200, "page"), counted(0, "match", "matches")
    ('1 page', '1,200 pages', '0 matches')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
