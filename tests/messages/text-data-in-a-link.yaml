description: Read the [notes](https://example.invalid/week{{ n }}) first.
data: {n: 3}
priors:
  p: Beta(1, n)
