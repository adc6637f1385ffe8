"""Reading pages without a browser."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

_VOID = {"input", "meta", "link", "img", "br", "hr"}


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def walk(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.walk()

    def find(self, name, value):
        return next((each for each in self.walk() if each.attributes.get(name) == value), None)

    def values(self, name):
        return [each.attributes[name] for each in self.walk() if name in each.attributes]

    def form_data(self):
        """What a browser would send for the command's form."""
        data = {}
        for each in self.find("class", "verb").walk():
            has = each.attributes
            if each.tag == "textarea":
                value = each.text.removeprefix("\n").replace("\n", "\r\n")
            elif each.tag == "select":
                options = [option.attributes for option in each.walk()]
                value = next((option for option in options if "selected" in option), options[0])["value"]
            elif each.tag == "input" and (has.get("type") != "checkbox" or "checked" in has):
                value = has.get("value", "on" if "checked" in has else "")
            else:
                continue
            data.setdefault(has["name"], []).append(value)
        return data


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag, attributes):
        element = Element(tag, dict(attributes))
        self.open[-1].children.append(element)
        if tag not in _VOID:
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag, f"</{tag}> closes another element"

    def handle_data(self, data):
        self.open[-1].children.append(data)


def read(response, status=200):
    assert response.status_code == status, response.text
    reader = _Reader()
    reader.feed(response.text)
    return reader.open[0]
