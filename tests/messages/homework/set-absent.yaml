# check
problems: [absent.yaml]
