# check
problems: [coin.yaml]
exercise: {seed: 1}
