# check
problems: [a/coin.yaml, b/coin.yaml]
