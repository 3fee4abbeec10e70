from reporting import mean

NUTPIE = {"adaptation": "low_rank"}


def in_pymc(pm, data):
    y, first, second = data["y"], pm.Normal("first"), pm.Normal("second")
    centre = pm.Normal("level", 0, 10) + first * y[1:-1] + second * y[:-2]
    pm.Normal("y", centre, pm.HalfNormal("sigma", 3), observed=y[2:])


def finish(draws, data, rng):
    shown = {name: draws[name] for name in ("level", "first", "second", "sigma")}
    return shown, {"cycles": mean(draws["first"] ** 2 + 4 * draws["second"] < 0)}
