prof_sources += files('definitions.c', 'got.c', 'interpose.c', 'module_edit.c')
prof_sources += files('entry.c', 'entry_' + host_machine.cpu_family() + '.c', 'namespaces.c')
