prof_sources += files('control.c', 'delivery.c', 'flag.c', 'lock.c', 'pin.c', 'recorder.c',
                      'registry.c', 'request.c', 'roomy_stack.c', 'session.c', 'steering.c', 'turn.c')
