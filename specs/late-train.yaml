title: A Bayes net, and explaining away
description: |
  Snow and a signal fault each make a train late. They are independent beforehand, but once the train is known to be
  late, hearing of the one makes the other less likely. The numbers are invented.
data:
  p_late: [[0.05, 0.8], [0.5, 0.95]]  # rows: no snow, snow; columns: no fault, fault
  late: 1
priors:
  snow: Bernoulli(0.1)
  fault: Bernoulli(0.04)
likelihood:
  late: Bernoulli(p_late[snow, fault])
outputs:
  - plot: graph
  - derivation
questions:
  fault:
    text: The train is late. What is the probability of a signal fault?
    answer: P(fault == 1)
  fault_in_snow:
    text: And once you see that it is snowing?
    answer: P(fault == 1 | snow == 1)
