# check
problems: [../coin.yaml]
