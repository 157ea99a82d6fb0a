hot_paths = static_library('hot-paths', objects: [internal_library.extract_objects(hot_path_sources), register_safe_objects])
test('hot-paths', python, args: [files('hot_paths.py'), hot_paths], suite: 'structure')
test('includes', python, args: [files('includes.py'), meson.project_source_root()], suite: 'structure')
test('exports', python,
  args: [files('exports.py'), prof_library, files('../compatibility/libprof.abi'), public_headers],
  suite: 'structure',
)
test('count-tests', python, args: files('counting.py', '../../.ci/count_tests.py'), suite: 'structure')

# A sanitizer adds calls of its own everywhere.
if host_machine.cpu_family() == 'x86_64' and get_option('b_sanitize') == 'none'
  test('handlers', python,
    args: ['-B', files('handlers.py'), internal_library, meson.project_source_root() / 'src'],
    suite: 'structure',
  )
endif
