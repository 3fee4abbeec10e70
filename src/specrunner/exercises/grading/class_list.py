"""Who is in the class, and which of them a row of a table or a file is about."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from specrunner.errors import listed
from specrunner.exercises.students import Student, name_form


@dataclass
class Unmatched(Exception):
    """A row fits no student, or several. `kind` is the problem's name in problems.csv."""

    kind: str
    why: str


class ClassList:
    """The students by their IDs, addresses and names. One that starts empty is open: it admits every ID."""

    def __init__(self, students: Iterable[Student] = ()) -> None:
        self.students = {student.identity: student for student in students}
        self.is_open = not self.students
        self._by_alias: defaultdict[str, set[Student]] = defaultdict(set)
        self._by_name: defaultdict[str, set[Student]] = defaultdict(set)
        for student in self.students.values():
            # People give the start of their address as their login.
            for alias in (student.stem, *student.aliases, *(x.partition("@")[0] for x in _ids(student))):
                self._by_alias[alias].add(student)
            for name in (*student.names, *filter(None, [_id_as_name(student)])):
                self._by_name[name].add(student)

    def admit(self, said: Student) -> Student:
        """The student who handed something in, who joins the class if it is open."""
        return self.students.setdefault(said.identity, said) if self.is_open and said.identity else self.find(said)

    def find(self, said: Student) -> Student:
        """The one student whom all the known IDs and names of `said` fit. Raises `Unmatched` otherwise."""
        by_id = [{self.students[x]} if x in self.students else self._by_alias.get(x) for x in _ids(said)]
        by_name = [found for name in (*said.names, _id_as_name(said)) if (found := self._by_name.get(name))]
        if by_id and not any(by_id) and not _id_as_name(said):
            # With an ID that we do not know, this may be a namesake.
            by_name = [{each for each in found if _id_as_name(each)} for found in by_name]
        evidence = [found for found in (*by_id, *by_name) if found]
        if not evidence:
            raise Unmatched("unknown student", "This ID is not on the roster." if by_id else "There is no usable ID.")
        if len(fitting := set.intersection(*evidence)) == 1:
            return fitting.pop()
        candidates = listed(sorted(each.written for each in fitting or set.union(*evidence)), "or")
        raise Unmatched("ambiguous student", f"This could be {candidates}. Correct it, or choose a column with --id.")

    def joined(self, listed_elsewhere: Student) -> Student | None:
        """Our student who is on another list too, with the IDs and names of both; None if there is no such one."""
        with suppress(Unmatched):
            own = self.students.get(listed_elsewhere.identity) or self.find(listed_elsewhere)
            return replace(
                own, aliases=(*own.aliases, *_ids(listed_elsewhere)), names=(*own.names, *listed_elsewhere.names)
            )
        return None


def _ids(student: Student) -> list[str]:
    return [each for each in (student.identity, *student.aliases) if each]


def _id_as_name(student: Student) -> str:
    """The student's name, if that serves as the ID."""
    return name_form(student.written) if re.search(r"[^\W\d][\s,]+[^\W\d]", student.written) else ""
