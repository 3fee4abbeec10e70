import ast
import random

import pytest

from specrunner import limits
from specrunner.errors import SpecError
from specrunner.language.grammar import parse, parse_targets
from specrunner.language.syntax import Everything, Index, Label, ListOf, Name, Number, Operation

PYTHON_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "^",
    ast.MatMult: "@",
    ast.USub: "-",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.Eq: "==",
    ast.GtE: ">=",
}


def from_python(node):
    def folded(operator, operands):
        return (
            operands[0] if len(operands) == 1 else Operation(operator, (folded(operator, operands[:-1]), operands[-1]))
        )

    match node:
        case ast.Name():
            return Name(node.id)
        case ast.Constant():
            return Number(node.value)
        case ast.UnaryOp():
            return Operation(PYTHON_OPERATORS[type(node.op)], (from_python(node.operand),))
        case ast.BinOp():
            return Operation(PYTHON_OPERATORS[type(node.op)], (from_python(node.left), from_python(node.right)))
        case ast.BoolOp():
            return folded(PYTHON_OPERATORS[type(node.op)], [from_python(value) for value in node.values])
    sides = [from_python(side) for side in (node.left, *node.comparators)]
    return folded(
        "and", [Operation(PYTHON_OPERATORS[type(op)], tuple(sides[i : i + 2])) for i, op in enumerate(node.ops)]
    )


def test_precedence_is_pythons():
    rng = random.Random(1)

    def formula(depth):
        def operand():
            inner = f"({formula(depth - 1)})" if depth and rng.random() < 0.3 else rng.choice(["a", "b", "2", "0.5"])
            return rng.choice(["", "", "-"]) + inner

        signs = ["+", "-", "*", "/", "**", "@", "<", "==", ">=", "and", "or", "and not"]
        return operand() + "".join(f" {rng.choice(signs)} {operand()}" for _ in range(rng.randint(1, 5)))

    for _ in range(300):
        text = formula(2)
        assert parse(text) == from_python(ast.parse(text, mode="eval").body), text


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("-x^2", "-(x**2)"),
        ("2^-1", "2^(-1)"),
        ("a^b^c", "a^(b^c)"),
        ("−2 × x ≤ 1e−3 ≠ y ≥ +1", "-2 * x <= 0.001 != y >= 1"),
        ("x == “a b” or x == ‘c’", "x == 'a b' or x == \"c\""),
        ("True + false", "1 + 0"),
        ("P(a | b and c)", "P(a | (b and c))"),
        ("Quantile(f, 0.9 | b > 0)", "Quantile(f, (0.9 | (b > 0)))"),
        ("f(`x`, 'two words'=1,)", "f(x, `two words`=1)"),
        ("x<-1", "x < (-1)"),
    ],
)
def test_spellings_agree(typed, plain):
    assert parse(typed) == parse(plain)


@pytest.mark.parametrize("name", ["lambda", "θ", "LB.TOT", "x̄", "notes", "order", "android", "_a", "E"])
def test_any_identifier_is_a_name(name):
    assert parse(name) == Name(name)


def test_calls_lists_and_indices():
    call = parse('columns(1, sq=x, B[:, "a−b"], [])')
    assert call.named == {"sq": Name("x")}
    assert call.unnamed == [Number(1), Index(Name("B"), (Everything(), Label("a−b"))), ListOf(())]


def test_every_node_knows_its_source_and_place():
    text = "f((a + b) * c, k=-x[1] < 2 < y)"
    nodes = list(parse(text).walk())
    assert {"(a + b) * c", "a + b", "-x[1]", "2 < y"} <= {node.source for node in nodes}
    assert all(text[node.span.column - 1 :][: node.span.length] == node.source for node in nodes)


def test_targets():
    def names(key):
        return [[target.name.name for target in group] for group in parse_targets(key)]

    assert names("b0, b1") == [["b0"], ["b1"]]
    assert names("(a, b), `c (d)`") == [["a", "b"], ["c (d)"]]
    [[table]] = parse_targets("ab[diet, 3]")
    assert table.axes == (Name("diet"), Number(3))
    assert table.axes[0].span.column == 4


@pytest.mark.parametrize("key", ["", "log(y)", "a b", "2", "a + b", "()", "b[:]", "a], [b", "a] + [b", "True"])
def test_keys_that_are_not_names(key):
    with pytest.raises(SpecError, match="name"):
        parse_targets(key)


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("y ~ Normal(0, sd=1)", 3, "colon"),
        ("2x", 2, "to multiply"),
        ("2 (1 - x)", 3, "to multiply"),
        ("body mass", 6, "`body mass`"),
        ("P(k + 1 = 3)", 9, "=="),
        ("a & b", 3, "Write and"),
        ("a && b", 3, "Write and"),
        ("P(a || b)", 5, "Write or"),
        ("!a", 1, "Write not"),
        ("n!", 2, "gamma"),
        ("X %*% b", 3, "@"),
        ("mu <- a", 4, "assign"),
        ("f(a, g(b)", 2, "never closed"),
        ("a + b)", 6, "closes nothing"),
        ("f(a]", 4, "does not match"),
        ("1,000", 1, "comma"),
        ("Gamma(1,000, rate=1)", 7, "comma"),
        ("HDI(x, 50%)", 10, "0.5"),
        ("a +", 3, "too soon"),
        ("f(a,,b)", 5, "missing"),
        ("x == 'a", 6, "never closed"),
        ("f(a=1, a=2)", 8, "twice"),
        ("1e999", 1, "range"),
        ("1e-999", 1, "range"),
        ("a if b else c", 3, "where"),
        ("1:5", 2, "range"),
        ("a =< b", 3, "<="),
        ("", 1, "empty"),
    ],
)
def test_syntax_errors_say_what_to_write(text, column, words):
    with pytest.raises(SpecError) as caught:
        parse(text)
    [mistake] = caught.value.mistakes
    assert words in mistake.message + mistake.hint
    assert mistake.span.column == column


@pytest.mark.parametrize(
    "text",
    ["+".join("x" * 2000), "-" * 5000 + "x", "f(" * 5000 + ")" * 5000, "<".join("x" * 2000), "x" * 200_000],
    ids=["sum", "signs", "calls", "chain", "length"],
)
def test_limits(text):
    with pytest.raises(SpecError, match="limit"):
        parse(text)


def test_large_expressions_within_the_limits():
    assert parse("(" * 5000 + "x" + ")" * 5000) == Name("x")
    assert len(parse(str(list(range(3000)))).items) == 3000
    assert parse("+".join("x" * limits.EXPRESSION_DEPTH)).operator == "+"


def test_a_declared_length_may_be_computed():
    (joint, (vector,)) = parse_targets("(a, b), mu[len(y) - (1)]")
    assert [target.name.name for target in joint] == ["a", "b"]
    assert vector.axes == (parse("len(y) - 1"),)
