# Only its header: the library is loaded when an upload is configured.
cc.has_header('curl/curl.h', required: true)
prof_sources += files(
  'container.c', 'datadog.c', 'endpoint.c', 'http.c', 'libcurl.c', 'pyroscope.c', 'tags.c', 'upload.c',
  'queue.c', 'job.c', 'spool.c', 'spool_entry.c',
)
