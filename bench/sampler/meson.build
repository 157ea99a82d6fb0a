foreach name : ['interrupts', 'scopes', 'scaling']
  executable(name, name + '.c', dependencies: [prof_dep, dependency('threads')])
endforeach
