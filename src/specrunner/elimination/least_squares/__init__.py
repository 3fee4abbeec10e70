"""Normal blocks integrated out. Residuals stay residuals: expanding their squares would cancel for data far from 0."""
