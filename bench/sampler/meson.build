foreach name : ['interrupts', 'scopes', 'scaling']
  executable(name, name + '.c', dependencies: [shared_dep, dependency('threads')])
endforeach
