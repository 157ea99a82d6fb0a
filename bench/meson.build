add_languages('cpp', native: false)

foreach topic : ['sampler', 'unwind', 'tracer', 'timeline', 'probes', 'report', 'page', 'symbols', 'app', 'attach', 'instructions', 'memory', 'testing']
  subdir(topic)
endforeach
