from django.http import HttpRequest

_MOST = 2000


def sizes(request: HttpRequest) -> dict[str, int]:
    """How many rows each list is to show, from an address such as `?triage=60`. "More" links make these."""
    asked = ((name, request.GET.get(name, "")) for name in request.GET)
    return {name: max(1, min(int(text), _MOST)) for name, text in asked if text.isdecimal() and len(text) < 10}
