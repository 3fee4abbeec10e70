"""`@frozen` against the frozen dataclass that it stands in for."""

from dataclasses import dataclass, field, replace

import pytest

from specrunner.frozen import frozen


def classes(decorator):
    @decorator
    class Base:
        x: int
        place: str = field(default="", compare=False, repr=False)
        parts: tuple = field(default_factory=tuple)

    @decorator
    class Derived(Base):
        pass

    return Base, Derived


def behaviour(base, derived):
    records = [base(1), base(1, "elsewhere"), base(2), base(1, parts=(3,)), derived(1), replace(base(2), x=1), (1, ())]
    return [a == b for a in records for b in records], len(set(records)), [*map(repr, records)], base.__match_args__


@pytest.mark.parametrize("eq", [True, False])
def test_it_compares_hashes_and_prints_as_a_dataclass_does(eq):
    assert behaviour(*classes(frozen(eq=eq))) == behaviour(*classes(dataclass(frozen=True, eq=eq)))
