test('command', python, args: [files('command.py'), prof_command], suite: 'cli', timeout: 120)
