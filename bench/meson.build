add_languages('cpp', native: false)

foreach topic : ['sampler', 'unwind', 'tracer', 'report', 'app', 'memory', 'testing']
  subdir(topic)
endforeach
