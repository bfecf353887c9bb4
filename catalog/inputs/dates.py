"""Days, as users write them. The catalog's times are UTC."""

from datetime import date

from catalog.errors import UsageError


def parse_day(text: str | date) -> date:
    try:
        return date.fromisoformat(text.strip() if isinstance(text, str) else f"{text:%Y-%m-%d}")
    except ValueError:
        raise UsageError(f"{text!a} is not a date; write it as in 2026-11-25") from None
