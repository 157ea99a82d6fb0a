prof_sources += files('control.c', 'delivery.c', 'pin.c', 'recorder.c', 'registry.c', 'request.c', 'scope_frame.c', 'session.c',
                      'state.c')
