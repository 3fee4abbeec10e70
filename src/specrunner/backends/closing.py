def with_closed_integrals(p, insist):
    return p
