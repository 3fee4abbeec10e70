import pytest
from support import analyses_of

from specrunner.outputs import equations
from specrunner.report.markdown import blocks_document


def markdown(text):
    return blocks_document(equations.blocks(analyses_of(text))).markdown


def test_a_hierarchy_is_written_element_by_element():
    text = markdown("""
        data: {g: [A, B, A], x: [1, 2, 3], y: [1, 3, 2], s: 2}
        priors:
          a[g]: Normal(0, sd=s)
          b: Flat(lower=0)
        derived:
          mu: a[g] + b * (x - mean(x))
        likelihood:
          y: Normal(mu, sd=1)
    """)
    assert r"y_{i} &\sim \mathrm{Normal}(\mu_{i},\ \mathrm{sd}=1), \quad i = 1, \ldots, n" in text
    assert r"\mu_{i} &= a_{g_{i}} + b \, (x_{i} - \overline{x})" in text
    assert r"j \in \lbrace \text{A}, \text{B} \rbrace" in text
    assert r"p(b) &\propto 1, \quad b \gt 0" in text
    assert "s = 2" in text


def test_letters_that_the_spec_uses_are_not_taken_for_indices():
    text = markdown(
        "data: {i: [1, 2], n: 3}\npriors:\n  p: Density(p, lower=0, upper=1)\nlikelihood:\n  i: Binomial(n, p)"
    )
    assert r"i_{j} &\sim \mathrm{Binomial}(n,\ p), \quad j = 1, \ldots, N" in text
    assert r"f(p) &\propto p" in text


def test_scenarios_show_only_what_they_change():
    text = markdown("""
        data: {k: 2}
        priors:
          theta: Beta(1, 1)
        likelihood:
          k: Binomial(5, theta)
        scenarios:
          flat: {}
          firm:
            priors:
              theta: Beta(9, 9)
    """)
    assert text.count("Binomial") == text.count("k = 2") == 1
    assert text.index("Binomial") < text.index("flat") < text.index(r"(1,\ 1)") < text.index("firm") < text.index("(9,")


def test_a_belief_is_shown_with_its_parameters():
    # The central half of a uniform distribution.
    text = markdown("priors:\n  theta: Beta(between=[0.25, 0.75], mass=0.5)")
    assert r"\approx \mathrm{Beta}(1,\ 1)" in text


def test_a_sweep_over_the_sample_size_is_one_model():
    text = markdown("""
        data: {n: 1}
        derived:
          x: repeat(3, n)
        priors:
          theta: Gamma(1, rate=1)
        likelihood:
          x: Exponential(rate=theta)
        sweep:
          n: [1, 2, 5]
    """)
    assert text.count("Exponential") == 1
    assert r"i = 1, \ldots, n" in text
    assert "n = 5" not in text


@pytest.mark.parametrize(
    ("mean", "printed", "rows"),
    [
        ("where(row < 2, t, 0)", r"\text{if } i \lt 2", r"i = 0, \ldots, n - 1"),
        ("t * (x - x[0])", "x_{i} - x_{0}", r"i = 0, \ldots, n - 1"),
        ("t * lag(x)", "x_{i - 1}", r"i = 1, \ldots, n"),
        ("t * lag(x, by=g)", r"\mathrm{lag}(x,\ \mathrm{by}=g)", r"y &\sim"),
    ],
)
def test_printed_indices_are_those_of_the_model(mean, printed, rows):
    data = "data: {y: [1, 3, 2], x: [4, 5, 7], g: [1, 2, 1]}"
    text = markdown(f"{data}\npriors:\n  t: Flat()\nlikelihood:\n  y: Normal({mean}, sd=1)")
    assert printed in text
    assert rows in text
