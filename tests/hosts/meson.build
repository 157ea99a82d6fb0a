# These bring their own sanitizers, and a sanitized library can't run under another.
if get_option('b_sanitize') == 'none'
  foreach group : ['Sanitizers', 'Debuggers', 'Builds']
    test('hosts-' + group.to_lower(), python,
      args: [files('hosts.py'), prof_library, prof_archive, group],
      kwargs: run_alone,
      suite: 'hosts',
      timeout: 300,
    )
  endforeach
endif
