"""Colouring a diff's rows. Classes name a few kinds of token, and each theme's stylesheet gives them colours."""

import re
from functools import cache, lru_cache
from html import escape
from itertools import groupby
from pathlib import PurePosixPath

from django.utils.safestring import SafeString
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

from kanban.workspaces.diff import Row

# Lexers are slow on minified code, which colour does not help anyway.
_MAX_COLOURED_LINE = 400
# Shown, so that a reviewer sees all that the compiler will.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff]")
_CLASSES = (
    (token.Comment, "tok-comment"),
    (token.String, "tok-string"),
    (token.Number, "tok-constant"),
    (token.Keyword.Constant, "tok-constant"),
    (token.Name.Builtin, "tok-constant"),
    (token.Name.Attribute, "tok-constant"),
    (token.Keyword, "tok-keyword"),
    (token.Operator.Word, "tok-keyword"),
    (token.Name.Function, "tok-name"),
    (token.Name.Class, "tok-name"),
    (token.Name.Decorator, "tok-name"),
    (token.Name.Tag, "tok-name"),
    (token.Generic.Heading, "tok-name"),
    (token.Generic.Subheading, "tok-name"),
)


def visible(text: str) -> str:
    def spelled(match: re.Match[str]) -> str:
        code = ord(match[0])
        return chr(0x2400 + code) if code < 0x20 else f"<U+{code:04X}>"

    return _INVISIBLE.sub(spelled, text)


def visible_path(path: str) -> str:
    return visible(path).replace("\n", "\u240a").replace("\t", "\u2409")


def highlighted(path: str, rows: list[Row]) -> list[SafeString]:
    """Each side of each hunk is read as a whole, so that a string or comment can span lines."""
    lines = [visible(row.text) for row in rows]
    markup = [escape(line) for line in lines]
    lexer = _lexer_for(PurePosixPath(path).name)
    for in_hunk, group in groupby(range(len(rows)), lambda index: rows[index].kind != "hunk"):
        short = [index for index in group if len(lines[index]) <= _MAX_COLOURED_LINE]
        for side in ("removed", "added"):
            indexes = [index for index in short if rows[index].kind in (side, "context")]
            needed = side == "added" or any(rows[index].kind == side for index in indexes)
            if lexer and in_hunk and needed:
                coloured = _coloured(lexer, [lines[index] for index in indexes])
                for index, line in zip(indexes, coloured, strict=False):
                    markup[index] = line
    return [SafeString(line) for line in markup]


def _coloured(lexer: Lexer, lines: list[str]) -> list[str]:
    """Nothing, if the lexer did not give back exactly the text that it got."""
    source = "".join(f"{line}\n" for line in lines)
    tokens = list(lexer.get_tokens(source))
    if "".join(text for _, text in tokens) != source:
        return []
    result = [""]
    for name, run in groupby(tokens, lambda each: _class_of(each[0])):
        for number, piece in enumerate("".join(text for _, text in run).split("\n")):
            if number:
                result.append("")
            result[-1] += f'<span class="{name}">{escape(piece)}</span>' if name and piece else escape(piece)
    return result


@cache
def _class_of(kind: token._TokenType) -> str:
    return next((name for family, name in _CLASSES if kind[: len(family)] == family), "")


@lru_cache(maxsize=1024)
def _lexer_for(name: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(name)
    return kind(stripnl=False) if kind else None
