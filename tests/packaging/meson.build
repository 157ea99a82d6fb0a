foreach group : ['Installed', 'FromSource']
  test('packaging: ' + group, python, args: [files('ways.py'), group], suite: 'packaging', timeout: 600)
endforeach
