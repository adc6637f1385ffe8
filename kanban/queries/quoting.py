"""How others' words stand in what a run is told."""

PART_LIMIT = 4_000


def quote(source: str, text: str, limit: int = PART_LIMIT) -> str:
    """Each line is prefixed, so that quoted text cannot pass for a heading or for another author."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}\n[… {len(text) - limit:,} characters left out …]\n{text[-limit // 2 :]}"
    return "\n".join([f"{source}:", *(f"> {line}" for line in text.splitlines())])
