title: Weibull survival in two arms
description: |
  Patients with leukaemia were given 6-mercaptopurine or a placebo, and the weeks until relapse were recorded. Some
  were still in remission when they were last seen. The drug multiplies the hazard by $e^\beta$.

  Data: Freireich and others (1963).
data: remission.csv
priors:
  k: LogNormal(meanlog=0, sdlog=0.5)
  alpha: Normal(mean=-3, sd=2)
  beta: Normal(mean=0, sd=2)
derived:
  hazard_ratio: exp(beta)
likelihood:
  weeks: Censored(Weibull(k, rate=exp(alpha + beta * (arm == "drug"))), right=censored)
outputs:
  - summary
  - plot: survival
questions:
  hazard_ratio:
    text: What is the posterior mean of the hazard ratio?
    answer: E(hazard_ratio)
  half_year:
    text: What is the probability that a new patient on the drug stays in remission for 26 weeks?
    answer: P(new(weeks, arm="drug") > 26)
