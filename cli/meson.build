cli_sources = files('main.c')
cli_dependencies = [internal_dep]

prof_command = executable('prof', cli_sources, c_args: strict_warnings, dependencies: cli_dependencies, install: true)
