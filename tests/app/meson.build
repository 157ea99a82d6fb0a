subject_sources = files('subject.c', 'subject_descriptors.c', 'subject_sandboxes.c', '../support/work.c')
subjects = {
  'SHARED': executable('shared', subject_sources, dependencies: [shared_dep, dependency('threads')]),
  'STATIC': executable('static', subject_sources, dependencies: static_dep),
  'TRACED': executable('traced', subject_sources, c_args: '-finstrument-functions', dependencies: static_dep),
  'PACED': executable('paced', 'paced.c', '../support/work.c', include_directories: source_include),
  'UNLINKED': executable('unlinked', subject_sources,
    c_args: '-DPROF_DISABLE',
    dependencies: dependency('threads'),
    include_directories: source_include,
  ),
}

app_environment = {'APP_SANITIZERS': get_option('b_sanitize'), 'PYTHONDONTWRITEBYTECODE': '1'}
app_environment += {'APP_BINDIR': get_option('bindir'), 'APP_LIBDIR': get_option('libdir')}
app_targets = []
foreach name, target : subjects + {'PROF': prof_command, 'PRELOAD': preload_library}
  app_environment += {'APP_' + name: target.full_path()}
  app_targets += target
endforeach

foreach name, suite : {'config': 'app', 'endings': 'app', 'children': 'app', 'periods': 'app', 'run': 'app',
                       'descriptors': 'app', 'sandboxes': 'app', 'trees': 'app', 'attach': 'app',
                       'sampling': 'app', 'go': 'readers', 'servers': 'readers'}
  test('app ' + name, python,
    args: ['-m', 'unittest', '--verbose', 'test_' + name],
    depends: app_targets,
    env: app_environment,
    kwargs: run_alone,
    suite: suite,
    timeout: 300,
    workdir: meson.current_source_dir(),
  )
endforeach

foreach suite, variables : {'app': {}, 'readers': {'APP_GO': '1'}}
  test('app uploads', python,
    args: ['-m', 'unittest', '--verbose', 'test_uploads'],
    depends: app_targets,
    env: app_environment + variables,
    kwargs: run_alone,
    suite: [suite, 'slow'],
    timeout: 300,
    workdir: meson.current_source_dir(),
  )
endforeach
