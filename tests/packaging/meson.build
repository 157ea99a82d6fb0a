foreach group : ['Installed', 'FromSource']
  test('packaging-' + group.to_lower(), python, args: [files('ways.py'), group], suite: 'packaging', timeout: 600)
endforeach
