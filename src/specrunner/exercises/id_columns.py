"""Which columns of a roster, a gradebook or a form's export say who a student is."""

import re
import unicodedata
from collections.abc import Collection
from typing import TYPE_CHECKING

from specrunner.errors import Span, SpecError, listed, suggestion
from specrunner.frozen import frozen

if TYPE_CHECKING:
    from specrunner.data.tables import Table

LIKELY_HEADERS = ("student", "student id", "id", "id number", "sis login id", "netid", "username", "email address")

_ASKING = re.compile(r"^(please)?(whatis|enter|type)?(your)?")
# In the order in which they are preferred as the ID.
_KINDS = {
    "student": re.compile(r"student(id|idnumber|number|no)?|idnumber"),
    "id": re.compile("id"),
    "login": re.compile(r"(net|user|sis|sisuser|sislogin|login|university|campus|s)id|uin|login|username"),
    "email": re.compile(r"(student|school|university)?e?mail(address)?|emailadresse|adresse(e?mail|decourriel)"),
    "name": re.compile(r"(students?)?(full)?name"),
    "first": re.compile(r"(first|given)name|vorname|prénom"),
    "last": re.compile(r"(last|family|sur)name|nachname|nom(defamille)?"),
}
_ID_KINDS = ("student", "id", "login", "email")
_TIME = re.compile(r"\d[-/.]\d.*\d:\d\d")


@frozen
class IdColumns:
    """Positions in a table. A row's ID is its first filled cell in `main`, and `ids` are all that identify it.

    Each of `names` holds the columns of one name: the whole, or the first and the last.
    """

    main: tuple[int, ...]
    ids: tuple[int, ...]
    names: tuple[tuple[int, ...], ...] = ()
    is_indirect: bool = False  # The main column has addresses or names, for want of IDs.


def letters_and_digits(text: str) -> str:
    """A header or a question's id, without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def column_named(table: "Table", name: str) -> int | None:
    """The position of the column with this header, in any letter case."""
    found = [at for at, header in enumerate(table.header) if letters_and_digits(header) == letters_and_digits(name)]
    if len(found) > 1:
        raise SpecError(table.header_span(found[1]), f"Two columns are headed {name}.", "Rename one of them.")
    return found[0] if found else None


def no_such_column(name: str, headers: tuple[str, ...]) -> SpecError:
    return SpecError(Span("--id"), f"There is no column {name}.", suggestion(name, filter(None, headers), "columns"))


def is_canvas_gradebook(table: "Table") -> bool:
    headers = [*map(letters_and_digits, table.header)]
    names = next((at for at, header in enumerate(headers) if header in ("student", "studentname", "lastname")), None)
    if names is None or "section" not in headers:
        return False
    return "sisloginid" in headers or "pointspossible" in map(letters_and_digits, table.cells(names)[:3])


def id_columns(table: "Table", chosen: int | None = None, besides: Collection[int] = ()) -> IdColumns:
    """The identifying columns, of which `chosen` is the main one. A form has columns `besides`, which are not."""
    found: dict[str, list[int]] = {kind: [] for kind in _KINDS}
    for at, header in enumerate(table.header):
        words = _ASKING.sub("", letters_and_digits(re.sub(r"\(.*\)", "", header)))
        kind = next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(words)), None)
        if kind and at not in besides and not (at == 0 and _counts_responses(table)):
            found[kind].append(at)
    if is_canvas_gradebook(table):
        # Its column Student holds names, and its ID is Canvas's own number, which students do not know.
        names_at = [at for at in found["student"] if letters_and_digits(table.header[at]) == "student"]
        logins = sorted(found["login"], key=lambda at: "user" not in table.header[at].lower())
        found["login"] = [*logins, *found["id"], *(at for at in found["student"] if at not in names_at)]
        found["student"], found["id"], found["name"] = [], [], found["name"] + names_at
    elif besides and (found["student"] or found["login"] or (found["email"] and _are_row_numbers(table, found["id"]))):
        found["id"] = []  # Beside a question that asks for the ID, it is the form's own.
    if found["first"] and not any(cell for at in found["student"] for cell in table.cells(at)):
        found["student"] = []  # Moodle writes ID number even where nobody has one.
    ids = [at for kind in _ID_KINDS for at in found[kind]]
    names = (*((at,) for at in found["name"]), *zip(found["first"], found["last"], strict=False))
    if chosen is not None and besides:
        return IdColumns((chosen,), (chosen,))
    if chosen is not None:
        return IdColumns((chosen,), tuple(dict.fromkeys([chosen, *ids])), names)
    ids = ids or (found["name"] if besides else [])
    if not ids:
        columns = listed(filter(None, table.header)) or "unnamed"
        hint = f"Head the column of IDs student, or name it with --id. The columns here are {columns}."
        raise SpecError(table.header_span(0), "There is no column student.", hint)
    if len(rivals := found["student"]) > 1:
        message = f"Both {table.header[rivals[0]]} and {table.header[rivals[1]]} could hold the IDs."
        raise SpecError(table.header_span(rivals[1]), message, f'Choose one, as in --id "{table.header[rivals[1]]}".')
    # In a gradebook, a guest or a late arrival may have only a login.
    is_gradebook = is_canvas_gradebook(table) or (found["first"] and found["email"])
    return IdColumns(
        tuple(ids if is_gradebook else ids[:1]), tuple(ids), names, ids[0] in (*found["email"], *found["name"])
    )


def _are_row_numbers(table: "Table", columns: list[int]) -> bool:
    return all(cell == str(row) for at in columns for row, cell in enumerate(table.cells(at), 1))


def _counts_responses(table: "Table") -> bool:
    """Whether the first column is Microsoft Forms' counter, which two times follow in every language."""
    if len(table.header) < 4 or letters_and_digits(table.header[0]) != "id":
        return False
    is_english = letters_and_digits(table.header[1]) == "starttime"
    return is_english or all(_TIME.search(cell) for at in (1, 2) for cell in table.cells(at)[:1])
