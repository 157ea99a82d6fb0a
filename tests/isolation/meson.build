test('private-math',
  executable('private-math', 'math.c', link_whole: private_math, c_args: '-fno-builtin',
    dependencies: [support_dep, internal_dep]),
  suite: 'isolation',
)

# These build plain programs, which a sanitized library can't be loaded into.
if get_option('b_sanitize') == 'none'
  foreach group : ['Symbols', 'Memory']
    test('isolation-' + group.to_lower(), python,
      args: [files('isolation.py'), prof_library, prof_command, group],
      suite: 'isolation',
      timeout: 120,
    )
  endforeach
endif
