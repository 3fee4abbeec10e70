"""The parts of a report that state the problem and the method."""
