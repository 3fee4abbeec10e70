"""`python -m specrunner`."""

from specrunner.cli import main

main()
