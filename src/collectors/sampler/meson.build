hot_path_sources += files('handler.c', 'itimer.c', 'lockstep.c', 'perf.c', 'tick_audit.c', 'timer.c')
prof_sources += files('engines.c', 'estimate.c', 'perf_setup.c', 'attachment.c', 'sampler.c', 'seccomp.c', 'signals.c',
                      'snapshot.c', 'thread_clock.c', 'wall_sampler.c')
prof_sources += files('libc_waits.c', 'notes.c', 'perf_event.c', 'perf_relay.c', 'perf_ring.c', 'remote_events.c', 'ring_sampling.c',
                      'run_queue.c', 'trial.c', 'wait_files.c')
prof_sources += files('overdue.c')
