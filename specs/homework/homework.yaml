# A week's homework. Each student gets their own data in every problem:
#   specrunner handout homework.yaml --roster roster.csv
title: "Homework 3: conjugate priors"
description: You may use software for quantiles and tail probabilities.
problems: [coin.yaml, calls.yaml, spring.yaml]
