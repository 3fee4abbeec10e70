"""Which elements meet: by label, by row, and never by a coincidence of lengths."""

import numpy as np
import pytest
from model.building import at, log_likelihood, model_of, value
from scipy import stats

from specrunner.errors import SpecError

MODEL = model_of("""
    data:
      y: [1, 2, 4]
      g: [b, a, b]
      dose: [10, 2, 1]
      w: {b: 1, a: 2}
      v: {a: 10, b: 20}
      other: {a: 1, c: 2}
      counts: {1: 5, 0: 7}
      T: {a: {b: 1, a: 2}, b: {b: 4, a: 3}}
    derived: {X: "columns(1, dose, g)"}
    priors:
      a[g]: Flat()
      c[dose]: Flat()
      pair[2]: Flat()
      triple[3]: Flat()
      beta[X]: Flat()
      k: Bernoulli(0.5)
    likelihood:
      y: Normal(k, sd=1)
""")
VALUES = {"a": [100, 200], "c": [1, 2, 3], "pair": [5, 7], "triple": [1, 2, 3], "beta": [1, 2, 3], "k": 1}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("w + v", [21, 12]),
        ("a + w", [102, 201]),
        ("w + pair", [6, 9]),
        ("a[g]", [200, 100, 200]),
        ("w[g] * y", [1, 4, 4]),
        ("c[dose]", [3, 2, 1]),
        ("c[10]", 3),
        ("counts[k]", 5),
        ("pair[1 - k]", 5),
        ("y[row]", [1, 2, 4]),
        ("X @ beta", [24, 5, 6]),
        ("X @ triple", [24, 5, 6]),
        ('beta["g=b"]', 3),
        ('X[:, "dose"]', [10, 2, 1]),
        ("X * beta", [[1, 20, 3], [1, 4, 0], [1, 2, 3]]),
        ("X * y", [[1, 10, 1], [2, 4, 0], [4, 4, 4]]),
        # The inner labels of T were written in another order than the outer ones.
        ('T["a", "b"]', 1),
        ("diag(T)", [2, 4]),
        ("T - transpose(T)", [[0, -2], [2, 0]]),
        ("T @ T", [[7, 6], [18, 19]]),
        ("T @ w", [5, 10]),
        ("w @ T", [7, 6]),
        ("T[g, g]", [4, 2, 4]),
    ],
)
def test_elements_meet_by_label(expression, expected):
    assert value(MODEL, expression, **VALUES).tolist() == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("w + other", "labels differ"),
        ("c + y", "another order"),
        ("counts + pair", "in the order 1 and 0"),
        ("X * triple", "could go with either"),
        ("[0, k * y, y] + triple", "could go with either"),
        ("T * v", "could go with either"),
        ('a["c"]', "no element labelled c"),
        ("c[0]", "no element labelled 0"),
        ("y[-1]", "no element labelled -1"),
        ("other[g]", "no element labelled b"),
        ('g == "B"', "never"),
        ("repeat(w, y)", "one count for each value"),
    ],
)
def test_what_is_ambiguous_is_refused(expression, message):
    with pytest.raises(SpecError, match=message):
        value(MODEL, expression, **VALUES)


def test_a_square_table_of_data_does_not_take_a_list_by_its_rows():
    with pytest.raises(SpecError, match="could go with either"):
        model_of("data: {y: [[1, 2], [3, 4]]}\npriors: {'mu[2]': Flat()}\nlikelihood: {y: 'Normal(mu, sd=1)'}")


def test_a_square_wide_table_broadcasts_by_name(tmp_path):
    (tmp_path / "rats.csv").write_text("rat,8,15\nB,1,2\nA,3,5\n")
    text = """
        data: {file: {path: rats.csv, matrix: y, axes: [rat, age]}}
        priors:
          a[rat]: Flat()
        likelihood:
          y: Normal(a[rat] + age, sd=1)
    """
    model = model_of(text, tmp_path)
    a = {"B": 10, "A": 20}
    values = [a[label] for label in model.values["a"].axes[0].labels]
    assert value(model, 'y["A", 8]') == 3 and value(model, 'mean(y, over=age)["B"]') == 1.5
    expected = stats.norm.logpdf([1, 2, 3, 5], [18, 25, 28, 35]).sum()
    np.testing.assert_allclose(log_likelihood(model, a=values).sum(), expected)


def test_a_column_in_the_prior_of_a_group():
    text = "data: {g: [b, a, b], u: %s}\npriors: {'a[g]': 'Normal(u, sd=1)'}"
    [prior] = model_of(text % [5, 7, 5]).priors
    assert at(prior.distribution.mean()).tolist() == [7, 5]
    with pytest.raises(SpecError, match="the same in all rows"):
        model_of(text % [5, 7, 6])
