"""Every function against NumPy and SciPy: of data, which are computed once, and of unknowns, which are not."""

import numpy as np
import pytest
from model.building import model_of, value
from scipy import special, stats

from specrunner.errors import SpecError
from specrunner.model.expressions.functions.table import FUNCTIONS

x, p = np.array([0.7, -1.25, 2.5, 4.0]), np.array([0.1, 0.25, 0.5, 0.95])
R, S = np.array([[1.0, 2, 3], [4, 6, 9]]), np.array([[2.0, 1, 0], [3, 5, 1], [0, 4, 7]])
VALUES = {"x": x, "p": p, "R": R, "S": S}
AS_DATA = model_of(f"data: { ({name: v.tolist() for name, v in VALUES.items()}) }\npriors: {{t: Flat()}}")
AS_UNKNOWNS = model_of("priors: {'x[4]': Flat(), 'p[4]': Flat(), 'R[2, 3]': Flat(), 'S[3, 3]': Flat()}")

CASES = {
    "arctan(x)": np.arctan(x),
    "tan(x)": np.tan(x),
    "tanh(x)": np.tanh(x),
    "argmax(x)": 3,
    "argmin(S, over=1)": [2, 2, 0],
    "digamma(p)": special.digamma(p),
    "trigamma(p)": special.polygamma(1, p),
    "gammainc(2, p)": stats.gamma.cdf(p, 2),
    "gammaincc(2, p)": stats.gamma.sf(p, 2),
    "betainc(2, 3, p)": stats.beta.cdf(p, 2, 3),
    "t_cdf(3, x)": stats.t.cdf(x, 3),
    **{f"{name}(x)": getattr(np, name)(x) for name in ("exp", "abs", "sin", "cos", "floor", "cumsum", "diff", "diag")},
    **{f"{name}(p)": getattr(np, name)(p) for name in ("log", "log10", "log1p", "sqrt")},
    **{f"{name}(R)": getattr(np, name)(R) for name in ("sum", "prod", "mean", "median", "min", "max", "transpose")},
    **{
        f"{name}(S, over={axis})": getattr(np, name)(S, axis=axis)
        for name in ("sum", "prod", "mean", "min", "max", "all", "any", "cumsum", "diff")
        for axis in (0, 1)
    },
    "round(x)": [1, -1, 3, 4],
    "round(x, 1)": [0.7, -1.3, 2.5, 4],
    "round(100 * x, -2)": [100, -100, 300, 400],
    "logit(p)": special.logit(p),
    "invlogit(x)": special.expit(x),
    "normal_cdf(x)": stats.norm.cdf(x),
    "normal_quantile(p)": stats.norm.ppf(p),
    "gamma(x)": special.gamma(x),
    "lgamma(p)": special.gammaln(p),
    "choose(6, R)": special.comb(6, R),
    "where(x > 0, log(x), p)": [np.log(0.7), 0.25, np.log(2.5), np.log(4)],
    "softmax(R)": special.softmax(R, axis=1),
    "softmax(1000 * x)": [0, 0, 0, 1],
    "sd(x)": x.std(ddof=1),
    "var(R, over=0)": R.var(axis=0, ddof=1),
    "min(x, p)": np.minimum(x, p),
    "max(x, 1)": np.maximum(x, 1),
    "len(R)": 2,
    "contrasts(x)": [x[j] - x[i] for i in range(4) for j in range(i + 1, 4)],
    "len(R, over=1)": 3,
    "concat(1, x, R[0])": [1, *x, *R[0]],
    "standardize(R)": stats.zscore(R, ddof=1),
    "lag(x, 2)": [np.nan, np.nan, *x[:2]],
    "repeat(x, [2, 0, 1, 3])": np.repeat(x, [2, 0, 1, 3]),
    "repeat(x[0], 3)": [0.7] * 3,
    "range(-1, 2) * x": np.arange(-1, 3) * x,
    "columns(1, x, sq=x^2)": np.vander(x, 3, increasing=True),
    "levels([3, 1, 2, 1], base=2)": [[0, 1], [1, 0], [0, 0], [1, 0]],
    "inverse(S)": np.linalg.inv(S),
    "diag(S)": np.diag(S),
    "S @ S": S @ S,
    "S @ transpose(S)": S @ S.T,
    "S + transpose(S)": S + S.T,
    "R @ S": R @ S,
    "transpose(R) @ R": R.T @ R,
    "S @ R[0]": S @ R[0],
    "R[0] @ S": R[0] @ S,
    "S @ diag(R[1])": S * R[1],
    "S[:, 0] + S[1]": S[:, 0] + S[1],
    "S[[2, 0, 1]]": S[[2, 0, 1]],
    "S[:, [2, 0, 1]]": S[:, [2, 0, 1]],
    "S[[0, 2], [1, 1]]": S[[0, 2], [1, 1]],
    "[R[1], R[0], S[2]]": [R[1], R[0], S[2]],
    "[[x[0], 1], [2, 3]]": [[0.7, 1], [2, 3]],
    # What is simplified as it is built.
    "sqrt(x^2)": np.abs(x),
    "log(x^2)": np.log(x**2),
    "(x^2)^1.5": np.abs(x) ** 3,
    "exp(x) / (1 + exp(x))": special.expit(x),
    "log(exp(x) * p)": x + np.log(p),
    "log1p(-invlogit(x))": np.log1p(-special.expit(x)),
    "log(normal_cdf(-40 * p))": stats.norm.logcdf(-40 * p),
    "not (x < 1 or p >= 0.95)": [0, 0, 1, 0],
    "-x^2 + 2^-1": 0.5 - x**2,
    "0 < x <= 2.5": [1, 0, 1, 0],
}


def test_no_function_is_left_out():
    assert set(FUNCTIONS) - {"bspline", "squared_exponential", "matern", "periodic"} <= {
        case.partition("(")[0] for case in CASES
    }


@pytest.mark.parametrize("expression", CASES)
def test_against_numpy(expression):
    for model in (AS_DATA, AS_UNKNOWNS):
        found = value(model, expression, **VALUES)
        np.testing.assert_allclose(found, np.asarray(CASES[expression], float), rtol=1e-12, atol=1e-15, strict=True)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("3 * d == 0.3", [1, 0, 0]),
        ("floor(0.3 / d)", [3, 1, 1]),
        ("round(d + 0.905, 2)", [1.01, 1.11, 1.21]),
        ("after - before <= 0.2", [1, 1, 1]),
        ("after - before == 0.2", [1, 1, 0]),
        ("floor(10 * (after - before))", [2, 2, 1]),
        ("standardize(d) < 0", [1, 0, 0]),
        ("d - 0.1 - 0.2 == 0", [0, 0, 1]),
        ("1 - 10 * d / 3 == 1 / 3", [0, 1, 0]),
        ("d + 1e-14 > d", [1, 1, 1]),
        ("len(a)", 2),
        ("len(b)", 1),
    ],
)
def test_decimals_are_exact(expression, expected):
    model = model_of("""
        data: {d: [0.1, 0.2, 0.3], before: [105.1, 7.7, 0.2], after: [105.3, 7.9, 0.3], k: [3, 1.5, 1]}
        derived: {gain: after - before, same: d * k}
        priors: {"a[gain]": Flat(), "b[same]": Flat()}
    """)
    np.testing.assert_allclose(value(model, expression), expected, rtol=1e-15)


@pytest.mark.parametrize(
    "expression", ["z > 1", "not z", "z and 1", "0 * z", "min(z, 2)", "where(z > 1, 1, 0)", "round(z)", "choose(z, 1)"]
)
def test_a_missing_value_stays_missing(expression):
    model = model_of("data: {z: [1, NA, 3]}\npriors: {t: Flat()}")
    assert np.isnan(value(model, expression)).tolist() == [False, True, False]
    assert value(model, f"max({expression})") == np.nanmax(value(model, expression))
    for total in ("sum", "prod", "any", "all", "cumsum", "softmax"):
        with pytest.raises(SpecError, match="z is missing in row 1"):
            value(model, f"{total}({expression})")


@pytest.mark.parametrize("expression", ["R @ R", "S * R[0]", "x + R[0]", "inverse(R)", "diag(R)", "repeat(x, R[0])"])
def test_shapes_that_do_not_fit(expression):
    with pytest.raises(SpecError):
        value(AS_DATA, expression)
