import random
from decimal import Decimal

import pytest

from specrunner.outputs.document.blocks import Paragraph, Table
from specrunner.posterior.estimate import Estimate
from specrunner.report.markdown import blocks_document
from specrunner.report.markup.cells import table_text
from specrunner.report.markup.rounding import Rounding, rounded


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (Estimate(1 / 3, exact="1/3"), "0.3333 (exactly 1/3)"),
        (Estimate(3.0, exact="3"), "3"),
        (Estimate(0.1 + 0.2), "0.3"),
        (Estimate(0.50001), "0.5000"),
        (Estimate(0.9999973), "0.9999973"),
        (Estimate(299792458.3), "299792458"),
        (Estimate(1.23456e-300), "1.235e-300"),
        (Estimate(6.02214e23), "6.022e23"),
        (Estimate(0.123456, 1e-9), "0.1235"),
        (Estimate(0.123456, 0.02), "0.12 ± 0.02"),
        (Estimate(0.123456, 0.0096, drawn=True), "0.12 ± 0.01"),
        (Estimate(12345.6, 230, drawn=True), "12300 ± 200"),
        (Estimate(-0.0004, 0.03, drawn=True), "0.00 ± 0.03"),
        (Estimate(3e-17, 1e-12), "0 ± 1e-12"),
        (Estimate(float("inf")), "∞"),
        (Estimate([1000.01234, 1000.01567]), "[1000.0123, 1000.0157]"),
        (Estimate([[0, 0.25], [0.75, 1]]), "[0, 0.25] ∪ [0.75, 1]"),
        (Estimate([[0.5, 0.5], [0.75, 1]]), "{0.5} ∪ [0.75, 1]"),
        (Estimate(3**-20, exact="1/3486784401"), "2.868e-10"),
        (Estimate([1.234, 5.678], [0.1, 0.01], drawn=True), "[1.2 ± 0.1, 5.68 ± 0.01]"),
        (Estimate([[0, 1], [2, 3]], labels=("a", "b")), "a: [0, 1]; b: [2, 3]"),
        (Estimate({"yes": 0.5}, exact={"yes": "1/2"}), "yes: 0.5 (exactly 1/2)"),
        (Estimate({"family": "Beta", "arguments": {"a": 1, "b": 2}}), "Beta(1, 2)"),
        (Estimate(None, reason="it diverges"), "no answer (it diverges)"),
    ],
)
def test_estimates(estimate, text):
    assert Rounding().text(estimate) == text


def test_digits_are_honoured():
    assert [rounded(2 / 3, digits=digits) for digits in (1, 6)] == ["0.7", "0.666667"]


def test_what_is_printed_is_near_the_value_and_no_finer_than_its_error():
    generator = random.Random(1)
    for _ in range(2000):
        value = generator.uniform(-1, 1) * 10 ** generator.randint(-200, 3)
        error = abs(value) * 10 ** generator.uniform(-7, 1)
        shown = Decimal(rounded(value, error))
        assert abs(float(shown) - value) <= max(0.53 * error, 5.1e-4 * abs(value))
        assert shown.as_tuple().exponent >= 0 or 10.0 ** shown.as_tuple().exponent > error / 10


def test_a_mean_is_shown_finely_enough_to_lie_inside_its_interval():
    table = Table(("mean", "HDI"), ((Estimate(1000.01401), Estimate([[1000.01234, 1000.01567]])),), terse=True)
    assert table_text(table, str, 4).rows == [["1000.0140", "[1000.0123, 1000.0157]"]]


def test_a_trace_of_rounding_error_is_shown_as_zero_but_a_small_median_is_kept():
    rows = ((Estimate(-4e-15), Estimate([-3.0, 3.0])), (Estimate(4e-15), Estimate([0.0, 3.0])))
    assert [row[0] for row in table_text(Table(("median", "ETI"), rows, terse=True), str, 4).rows] == ["0", "4e-15"]


def test_a_report_typesets_a_closed_form():
    answer = Estimate(0.2140, exact="(3 - exp(1))*exp(-3/4)/7")
    assert r"\frac{(3 - e) \, e^{-3/4}}{7}" in blocks_document([Paragraph(answer)]).markdown
