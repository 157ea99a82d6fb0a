prof_sources += files('code_space.c', 'harvest.c', 'modules.c', 'probes.c', 'report.c', 'site.c')
hot_path_sources += files('edges.c', 'routines_' + host_machine.cpu_family() + '.c', 'spare_stacks.c')

# Only Zydis's header is used here. The library is loaded when a probe is asked for.
has_probes = (host_machine.cpu_family() == 'aarch64' or
              cc.has_header_symbol('Zydis/Zydis.h', 'ZydisDecoderDecodeInstruction'))
if host_machine.cpu_family() == 'aarch64'
  prof_sources += files('plan_aarch64.c')
elif has_probes
  prof_sources += files('decode_x86_64.c', 'plan_x86_64.c', 'stub_x86_64.c')
else
  prof_sources += files('plan_without_decoder.c')
endif

# It runs with the program's vector registers unsaved, and must call nothing that could have a probe.
register_safe_sources = files('calls.c')
register_safe_arguments = ['-O2', '-mgeneral-regs-only', '-fno-sanitize=all', '-fno-stack-protector', '-fno-builtin']
register_safe_arguments += cc.get_supported_arguments('-fno-profile-arcs')
if host_machine.cpu_family() == 'aarch64'
  register_safe_arguments += '-mno-outline-atomics'
endif
