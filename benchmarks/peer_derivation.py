"""The unit-rate derivation as one would script it in SymPy: `integrate` and `simplify` for each sample size."""

import json

import sympy as sp

theta = sp.Symbol("theta", positive=True)
for n in (1, 2, 3):
    xs = sp.symbols(f"x1:{n + 1}", positive=True)
    joint = 2 * (1 - theta) * sp.prod(theta * sp.exp(-theta * x) for x in xs)
    marginal = sp.simplify(sp.integrate(joint, (theta, 0, 1)))
    posterior = sp.simplify(joint / marginal)
    print(sp.latex(joint), sp.latex(marginal), sp.latex(posterior), sep="\n")
    if n == 1:
        density = float(posterior.subs({xs[0]: 3, theta: sp.Rational(1, 4)}))
print(json.dumps({"summary": {}, "answers": {"density": [density, 1e-12]}}))
