# check
problems: [set-absent.yaml]
