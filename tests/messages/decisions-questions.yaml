priors:
  t: Beta(2, 2)
decisions:
  d: {between: [0, 1]}
  act: [go, stay]
derived:
  loss: (d - t)^2 + (act == "go")
questions:
  open: E(loss)
  none: ArgMin(E(t))
  no_mean: ArgMin(loss)
  mixed: ArgMin(E(loss))
  other: ArgMin(E(loss), t)
  sign: EVPI(loss)
  outside: E(loss | d == 2)
  interval: Min(ETI(loss))
  habit: optimize(loss)
