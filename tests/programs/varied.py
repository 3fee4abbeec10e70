"""Small models that between them use what the gallery does not. The check of Stan in benchmarks/ reads them too."""

DATA = """
data:
  y: [1.2, 0.4, 2.5, 3.1, 0.9, 1.7]
  k: [2, 1, 3, 5, 1, 4]
  z: [0, 0, 2.5, 0, 0.9, 1.7]
  x: [-1, 0.5, 2, 1.5, 0, -0.5]
  g: [b, a, c, a, b, c]
  h: [u, u, u, v, v, v]
  flag: [0, 1, 0, 0, 1, 0]
  early: [1, 0, 0, 0, 0, 0]
  gappy: [1.2, null, 2.5, null, 0.9, 1.7]
  counts: [2, null, 3, 5, 1, 4]
"""

_MODELS = {
    "continuous families": """
priors:
  a: Laplace(location=1, scale=2)
  b: Logistic(location=a, scale=2)
  c: InverseGamma(shape=3, scale=2)
  d: ChiSquared(3)
  e: Pareto(shape=2, minimum=c)
  f: Gamma(mean=c, sd=1)
  s: HalfCauchy(scale=d)
  u: Uniform(a, a + s)
  w: StudentT(df=d, location=u, scale=f)
likelihood:
  y: Weibull(e, scale=exp(b / 3 + w * x / 10))
  x: Normal(mean=1 / 3, variance=s)
""",
    "further families": """
priors:
  a: Gumbel(location=1, scale=2)
  b: SkewNormal(location=a, scale=2, shape=-1)
  c: ScaledInverseChiSquared(4, s=2)
  d: F(3, 5)
  e: Rayleigh(scale=2)
  p: LogitNormal(meanlogit=0.5, sdlogit=1)
  m[2]: MvStudentT(df=4, location=[0, 1], scale=[[2, 1], [1, 3]])
likelihood:
  x: VonMises(location=tanh(b + m[0]), concentration=c)
  k: Hypergeometric(population=20, successes=8, draws=6)
  y: Rayleigh(scale=quantile(Exponential(rate=e), invlogit(d + p)))
""",
    "weights and intervals": """
derived:
  high: "[1.2, 1, inf, 4, 2, 1.7]"
  most: "[2, 3, inf, 6, 1, 7]"
priors:
  r: Gamma(2, rate=1)
  s: Gamma(3, rate=2)
likelihood:
  y: Weighted(Censored(Weibull(s, rate=r), until=high), weights=k / 2)
  k: Censored(Poisson(2 * r), until=most)
  z: Censored(LogNormal(meanlog=log(r), sdlog=s), until=z + 1)
  gappy: Weighted(Normal(r * x, sd=s), weights=z)
  flag: Weighted(Bernoulli(logit=r - s), weights=k)
""",
    "counts": """
derived:
  k2: k + 1
  k3: k + 2
  k4: k - 1
  k5: k * 2
priors:
  p: Beta(2, 3)
  m, r: Gamma(shape=2, rate=1)
likelihood:
  k: NegativeBinomial(mean=m * exp(x), dispersion=r)
  k2: Geometric(p, counts="trials")
  k3: BetaBinomial(9, m, r)
  k4: Geometric(p, counts="failures")
  k5: NegativeBinomial(successes=r, p=p)
  flag: Bernoulli(logit=m - r * x)
  counts: Poisson(m)
""",
    "truncated and censored": """
derived:
  k2: k + 1
  y2: y / 2
priors:
  m: Truncated(Normal(1, sd=2), lower=0)
  s: Truncated(Gamma(shape=2, rate=1), upper=m + 3)
likelihood:
  y: Censored(LogNormal(meanlog=m, sdlog=s), right=flag, left=early)
  k: Truncated(Poisson(m), lower=1)
  k2: Censored(Poisson(s), right=flag, left=early)
  x: Truncated(Normal(m, sd=s), lower=-2, upper=3)
  y2: Censored(HalfNormal(scale=s), right=flag)
""",
    "custom densities": """
priors:
  theta: Density(theta^2 * (3 - theta), lower=0, upper=3)
  s: LogDensity(-s / theta, lower=0)
  (a, b): LogDensity(-a^2 - (b - a)^2)
  c: Flat(lower=a)
likelihood:
  y: Density(y * exp(-y * s), lower=0)
  x: LogDensity(-abs(x - b)^3 / s - x^2 / (1 + c^2))
  k: Mass(theta^k / gamma(k + 1)^2, lower=0)
""",
    "mixtures": """
priors:
  w: Dirichlet([1, 2, 3])
  m[3]: Ordered(Normal([-1, 0, 1], sd=2))
  s[2]: Ordered(Exponential(rate=1))
  p: Mixture([0.3, 0.7], [Beta(2, 5), Uniform(0.2, 0.9)])
likelihood:
  x: Mixture(w, [Normal(m[0], sd=1), Normal(m[2], sd=s[1]), HalfNormal(scale=s[0])])
  z: Mixture([p, 1 - p], [Point(0), Gamma(shape=2, rate=s[0])])
  y: Mixture([p, 1 - p], [Point(1.2), Exponential(rate=s[1])])
  k: Mixture([p, 1 - p], [Point(1), Poisson(s[1])])
  g: Categorical(w)
""",
    "gaps and lags": """
priors:
  a, b: Normal(0, sd=1)
likelihood:
  gappy: Normal(a + b * lag(gappy), sd=1)
  y: Normal(b * gappy, sd=2)
""",
    "arrays": """
priors:
  t[g, h]: ZeroSumNormal(sd=s)
  s: HalfNormal(scale=1)
  e[row]: Normal(0, sd=1)
  u[g, h]: Normal(0, sd=2)
derived:
  walk: cumsum(e)
  by_group: sum(e, by=g)
  spread: sd(e) + max(u) - min(abs(e)) + t["a", "u"]
  positive: s > 1
likelihood:
  y: Normal(t[g, h] + walk + by_group[g] + mean(u, over=h)[g] + (x > 0) * s + positive, sd=exp(spread / 10))
  flag: Bernoulli(normal_cdf(where(e > 0 and s < 1, 1, 2) / 3 - u[g, h]^2 / 9))
""",
    "functions": """
priors:
  a, b: Beta(2, 2)
  v[row]: Gamma(shape=2, rate=1)
  m[2]: MvNormal([0, 1], precision=[[2, 1], [1, 2]])
derived:
  first: log1p(a) + sin(b) * cos(a) + gamma(a + 1) + lgamma(b) + normal_quantile(a) + floor(3 * b) + 2^a - a^-2 / 99
  second: min(a, b) + max(a, 0.5) + prod(v) / 9 + invlogit(a - b) + logit(b) - sqrt(v[0]) + (a < b or b > 0.7)
  scaled: standardize(v) + columns(1, a * x) @ m + diff(v)[1]
likelihood:
  y: Censored(StudentT(df=3 + a, location=first / 9, scale=1 + b), right=flag)
  x: Normal(second / 9 + scaled, precision=a)
  k: Censored(Binomial(9, logit=m[0]), left=flag)
""",
    "discrete unknowns": """
priors:
  n: DiscreteUniform(1, 9)
  p: Choice([0.2, 0.5, 0.7], weights=[1, 2, 1])
  b[g]: Mixture([0.5, 0.5], [Point(0), Normal(0, sd=1)])
  c[row]: Categorical([0.2, 0.3, 0.5])
  j: Geometric(0.3, counts="failures")
likelihood:
  k: Binomial(n + 5, p)
  x: Normal(b[g] + [1, 5, 2][c], sd=1)
  y: Normal(where(0.1 * 3 * n <= 0.9, 1, 2) + (p == 0.7) - (n > 4), sd=1 + j)
""",
    "a process and a spline": """
derived:
  B: bspline(x, knots=1, degree=2)
priors:
  a, r: Gamma(3, rate=3)
  w[B]: Normal(0, sd=1)
  f[row]: GP(mean=B @ w, covariance=a^2 * matern([x, flag], length=[r, 2], nu=3/2))
  u[h]: GP(mean=0, covariance=periodic(h == "u", length=1, period=3 + r))
likelihood:
  k: Poisson(exp(f + u[h]))
""",
    "recursions and chains": """
priors:
  a, b: Uniform(0, 0.5)
  level[row]: Chain(Normal(0, sd=3), Normal(a * lag(level, by=h), sd=1 + b))
  rate[row]: Chain(Exponential(rate=1), Gamma(mean=lag(rate), sd=1))
derived:
  m: level + a * lag(e, first=0)
  e: y - m
  v: where(row == 0, 1, 0.1 + a * lag(x)^2 + b * lag(v) * (lag(v) < 1))
likelihood:
  y: Normal(m, sd=1)
  x: Normal(0, sd=sqrt(v))
  k: Poisson(rate)
""",
    "a hidden chain": """
priors:
  T[2, 2]: Dirichlet([1, 1])
  state[row]: Chain(Categorical([0.5, 0.5]), Categorical(T[lag(state)]))
likelihood:
  k: Poisson([1, 4][state])
""",
    "awkward names": """
priors:
  lambda, model, np, real, chain, y_data, i, N, a__, b_lpdf: Normal(0, sd=1)
likelihood:
  y: Normal(lambda + model + np * x + real + chain + y_data + i + N + a__ + b_lpdf, sd=1)
""",
}

VARIED = {name: DATA + text for name, text in _MODELS.items()}
