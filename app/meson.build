prof_sources += files('courier.c', 'outlet.c', 'parcel.c', 'receipt.c', 'startup.c', 'upload_settings.c')
prof_sources += files(
  'app.c', 'config.c', 'dispositions.c', 'endings.c', 'family.c', 'plan.c', 'profiling.c', 'signals.c',
  'watch.c', 'writer.c',
)
