foreach name : ['file', 'rotation', 'upload']
  test(name, executable(name, name + '.c', dependencies: [support_dep, sample_dep]), suite: 'exporters', timeout: 120)
endforeach
