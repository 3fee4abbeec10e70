"""Whether an integral is finite: that of a posterior, or of one of its moments, whatever the method.

There is one test. The integrand is followed along a ray, toward an end of the support or a pole, and the integral is
infinite if the mass in each further stretch does not shrink. That a quadrature rule or a chain converges proves
nothing: a plateau a hundred nats below the mode passes every such check.
"""
