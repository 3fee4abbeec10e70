"""What students are given: problems, answer sheets and solutions."""
