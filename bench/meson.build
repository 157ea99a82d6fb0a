add_languages('cpp', native: false)

foreach topic : ['sampler', 'unwind', 'tracer', 'report', 'symbols', 'app', 'memory', 'testing']
  subdir(topic)
endforeach
