"""Phrases that several messages share."""

from collections.abc import Sequence


def listing(names: Sequence[str], most: int = 8) -> str:
    """Names joined by commas, cut short when there are many."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
