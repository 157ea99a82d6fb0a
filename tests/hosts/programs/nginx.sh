#!/usr/bin/env bash
# A daemon whose workers change their user. It serves a file over a socket in this folder, reloads, and stops.
set -eu
seq 50000 >page
cat >nginx.conf <<END
pid nginx.pid;
worker_processes 2;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    gzip on; gzip_types *;
    server { listen unix:$PWD/socket; root .; }
}
END
fetch() { curl --silent --show-error --compressed --noproxy '*' --unix-socket socket 'http://localhost/page?[1-20]' | cksum; }

nginx -p "$PWD" -c nginx.conf -e errors
until [[ -s nginx.pid ]]; do sleep 0.05; done
master=$(<nginx.pid)
trap 'kill "$master"' EXIT
fetch
kill -HUP "$master"
sleep 0.3
fetch
kill -QUIT "$master"
while [[ -e nginx.pid ]]; do sleep 0.05; done
trap - EXIT
grep -vE '\[notice\]|^prof: ' errors || true
rm nginx.conf errors
