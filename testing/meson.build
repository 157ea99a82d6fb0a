# Budgets and the fixture.
prof_sources += files()

# Benchmarks.
prof_sources += files()
