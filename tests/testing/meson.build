# Budgets and the fixture.

# ---

# Benchmarks.
