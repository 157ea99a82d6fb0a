# Copies of the public headers in a folder of their own, so that a parent project can include nothing else.
foreach header : public_headers
  configure_file(input: header, output: '@PLAINNAME@', copy: true)
endforeach
public_include = include_directories('.')
