"""What the chaos runs share, on one machine and on several."""

# Cards that were claimed before a parent had finished.
TOO_EARLY = """
    SELECT link.child_id FROM kanban_link link
    JOIN kanban_event finished ON finished.card_id = link.parent_id AND finished.kind = 'completed'
    JOIN kanban_event claimed ON claimed.card_id = link.child_id AND claimed.kind = 'claimed'
    WHERE claimed.id < finished.id
"""


def make_cards(api, chance, count):
    """For `builder`. Each waits for up to two of the twenty before it."""
    cards = []
    for number in range(count):
        parents = chance.sample(cards[-20:], min(len(cards), chance.choice([0, 0, 1, 2])))
        cards.append(api("create", title=f"Card {number}", assignee="builder", parents=parents)["id"])
    return cards
