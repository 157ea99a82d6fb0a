add_languages('cpp', native: false)

foreach topic : ['sampler', 'unwind', 'tracer', 'report', 'page', 'symbols', 'app', 'instructions', 'memory', 'testing']
  subdir(topic)
endforeach
