# check
problems: [coin]
