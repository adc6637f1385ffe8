"""Form fields that give a stored value a shape that people can type."""

from typing import Any

from django import forms
from pydantic import TypeAdapter, ValidationError

from kanban.flow import fields


def _checked(kind: Any, value: Any) -> Any:
    """By the same rule as the command line's flag."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise forms.ValidationError(f"{fault[0].upper()}{fault[1:]}.") from None


class TextField(forms.CharField):
    def __init__(self, *, rows: int, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "spellcheck": "false", "autocomplete": "off"})
        super().__init__(required=False, widget=widget, **options)

    def to_python(self, value: Any) -> Any:
        return _checked(fields.Text, super().to_python(value))


class LinesField(TextField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return _checked(fields.Lines, [line for line in super().to_python(value).split("\n") if line.strip()])


class NamesField(LinesField):
    def to_python(self, value: Any) -> Any:
        return _checked(fields.Names, super().to_python(value))


class SecondsField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, int):
            return value
        # Only a spelling that reads back as the same number, or saving the form would change it.
        size, unit = next((size, unit) for size, unit in ((3600, "h"), (60, "m"), (1, "s")) if value % size == 0)
        return f"{value // size}{unit}"

    def to_python(self, value: Any) -> Any:
        text = super().to_python(value)
        return _checked(fields.Seconds, text) if text else None


class TimeZoneField(forms.CharField):
    def validate(self, value: str) -> None:
        if value:
            _checked(fields.TimeZone, value)
