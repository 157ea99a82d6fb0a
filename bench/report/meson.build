executable('stacks', 'stacks.c', dependencies: internal_dep)
