"""The families of vectors and matrices."""

from specrunner.language.families.family import (
    COUNT,
    DEFINITE,
    POSITIVE,
    POSITIVE_VECTOR,
    SIMPLEX,
    VECTOR,
    Counterpart,
    Family,
    Form,
)

_WISHART = (Form({"df": POSITIVE, "scale": DEFINITE}, requires="df > size - 1"),)
_WISHART_CONSTANT = "df * size / 2 * log(2) - lmgamma(df / 2)"

# In these formulas `sum` runs along the last axis, which has `size` elements at `position` 0, 1, ...
MULTIVARIATE = (
    Family(
        "Dirichlet",
        "Probabilities that sum to 1: the conjugate prior of a multinomial.",
        forms=(Form({"concentration": POSITIVE_VECTOR}),),
        unnamed=("concentration",),
        support=("0", "1"),
        rank=1,
        region="simplex",
        log_density="lgamma(sum(concentration)) + sum(xlogy(concentration - 1, x) - lgamma(concentration))",
        mean="concentration / sum(concentration)",
        scipy=Counterpart("dirichlet", {"alpha": "concentration"}),
        pymc=Counterpart("Dirichlet", {"a": "concentration"}),
        stan=Counterpart("dirichlet", {"alpha": "concentration"}),
    ),
    Family(
        "Multinomial",
        "The counts in each category after n trials.",
        forms=(Form({"n": COUNT, "p": SIMPLEX}),),
        unnamed=("n", "p"),
        support=("0", "n"),
        discrete=True,
        rank=1,
        region="counts",
        log_density="lgamma(n + 1) + sum(xlogy(x, p) - lgamma(x + 1))",
        mean="n * p",
        scipy=Counterpart("multinomial", {"n": "n", "p": "p"}),
        pymc=Counterpart("Multinomial", {"n": "n", "p": "p"}),
        stan=Counterpart("multinomial", {"theta": "p"}),
    ),
    Family(
        "MvNormal",
        "A vector of correlated normal variables.",
        forms=(
            Form({"mean": VECTOR, "covariance": DEFINITE}),
            Form({"mean": VECTOR, "precision": DEFINITE}, {"covariance": "inverse(precision)"}),
        ),
        unnamed=("mean",),
        rank=1,
        log_density="-sum(whitened(covariance, x - mean)^2) / 2 - logdet(covariance) / 2 - size * log(2 * pi) / 2",
        mean="mean",
        covariance="covariance",
        scipy=Counterpart("multivariate_normal", {"mean": "mean", "cov": "covariance"}),
        pymc=Counterpart("MvNormal", {"mu": "mean", "cov": "covariance"}),
        stan=Counterpart("multi_normal", {"mu": "mean", "Sigma": "covariance"}),
    ),
    Family(
        "LKJ",
        "A correlation matrix, declared as `R[k, k]`. With eta = 1 all are equally likely.",
        forms=(Form({"eta": POSITIVE}),),
        unnamed=("eta",),
        support=("-1", "1"),
        rank=2,
        region="correlation",
        log_density="(eta - 1) * logdet(x)"
        " - sum(position * log(pi) / 2 + lgamma(eta + (size - 1 - position) / 2) - lgamma(eta + (size - 1) / 2))",
        # SciPy has none, and PyMC's LKJCorr is a distribution of Cholesky factors.
        scipy=None,
        pymc=None,
        stan=Counterpart("lkj_corr", {"eta": "eta"}),
    ),
    Family(
        "DirichletMultinomial",
        "Multinomial counts whose probabilities are drawn from a Dirichlet distribution.",
        forms=(Form({"n": COUNT, "concentration": POSITIVE_VECTOR}),),
        unnamed=("n", "concentration"),
        support=("0", "n"),
        discrete=True,
        rank=1,
        region="counts",
        log_density="log(n + sum(concentration)) + lbeta(n + 1, sum(concentration))"
        " - sum(log(x + concentration) + lbeta(x + 1, concentration))",
        mean="n * concentration / sum(concentration)",
        scipy=Counterpart("dirichlet_multinomial", {"n": "n", "alpha": "concentration"}),
        pymc=Counterpart("DirichletMultinomial", {"n": "n", "a": "concentration"}),
        stan=Counterpart("dirichlet_multinomial", {"alpha": "concentration"}),
    ),
    Family(
        "MvStudentT",
        "A vector of correlated t variables. Its covariance is `scale` times df / (df − 2).",
        forms=(Form({"df": POSITIVE, "location": VECTOR, "scale": DEFINITE}),),
        rank=1,
        log_density="lgamma(size / 2) - lbeta(df / 2, size / 2) - size / 2 * log(df * pi) - logdet(scale) / 2"
        " - (df + size) / 2 * log1p(sum(whitened(scale, x - location)^2) / df)",
        mean="where(df > 1, location, inf)",
        covariance="where(df > 2, scale * df / (df - 2), inf)",
        scipy=Counterpart("multivariate_t", {"df": "df", "loc": "location", "shape": "scale"}),
        pymc=Counterpart("MvStudentT", {"nu": "df", "mu": "location", "scale": "scale"}),
        stan=Counterpart("multi_student_t", {"nu": "df", "mu": "location", "Sigma": "scale"}),
    ),
    Family(
        "Wishart",
        "The conjugate prior of a precision matrix. BUGS and JAGS give the inverse of `scale`.",
        forms=_WISHART,
        rank=2,
        region="definite",
        log_density="(df - size - 1) / 2 * logdet(x) - trace(inverse(scale), x) / 2 - df / 2 * logdet(scale)"
        f" - {_WISHART_CONSTANT}",
        mean="df * scale",
        variance="df * (scale^2 + diagonals(scale))",
        scipy=Counterpart("wishart", {"df": "df", "scale": "scale"}),
        pymc=None,
        stan=Counterpart("wishart", {"nu": "df", "Sigma": "scale"}),
    ),
    Family(
        "InverseWishart",
        "The conjugate prior of a covariance matrix: the inverse of a Wishart matrix with the inverse `scale`.",
        forms=_WISHART,
        rank=2,
        region="definite",
        log_density="df / 2 * logdet(scale) - (df + size + 1) / 2 * logdet(x) - trace(scale, inverse(x)) / 2"
        f" - {_WISHART_CONSTANT}",
        mean="where(df > size + 1, scale / (df - size - 1), inf)",
        variance="where(df > size + 3, ((df - size + 1) * scale^2 + (df - size - 1) * diagonals(scale))"
        " / ((df - size) * (df - size - 1)^2 * (df - size - 3)), inf)",
        scipy=Counterpart("invwishart", {"df": "df", "scale": "scale"}),
        pymc=None,
        stan=Counterpart("inv_wishart", {"nu": "df", "Sigma": "scale"}),
    ),
)
