# The examples are built as a user would build them, with no sanitizer.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  test('docs', python,
    args: [files('examples.py'), cc.cmd_array()[-1], prof_library, prof_command],
    suite: 'docs',
    timeout: 120,
  )
endif
