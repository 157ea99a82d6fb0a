hot_path_sources += files('handler.c', 'itimer.c', 'perf.c', 'timer.c')
prof_sources += files('engines.c', 'estimate.c', 'perf_setup.c', 'attachment.c', 'sampler.c', 'seccomp.c', 'signals.c',
                      'snapshot.c', 'thread_clock.c', 'wall_sampler.c')
prof_sources += files('perf_relay.c')
