#!/usr/bin/env bash
# Three hosts, three NATS servers and PostgreSQL on loopback, until interrupted.
#
#   examples/cluster/run.sh [FOLDER]
#
# Needs Go, openssl and PostgreSQL's server programs. All state is kept in
# FOLDER, or else in a temporary folder that is deleted at the end. The ten
# ports from PORT (8180) upward are used. CAPHOST names a host that is already built.
set -euo pipefail
example=$(cd "$(dirname "$0")" && pwd)
port=${PORT:-8180}
PATH=$PATH$(printf ':%s' /usr/lib/postgresql/*/bin) # where Debian keeps them
for program in go openssl initdb postgres pg_isready; do
	command -v "$program" >/dev/null || { echo "This needs $program on PATH." >&2 && exit 1; }
done

echo "Building…" >&2
nats_server=$(go -C "$example" tool -n nats-server)
dir=${1:-$(mktemp -d)}
mkdir -p "$dir" && cd "$dir" && dir=$PWD
caphost=${CAPHOST:-$dir/caphost}
[[ -n ${CAPHOST:-} ]] || go -C "$example/../.." build -o "$caphost" ./host/cmd/caphost

hosts=() servers=() temporary=$(($# == 0))
finish() {
	trap '' INT TERM
	# The hosts go first, so that they can hand over their last events.
	((${#hosts[@]} == 0)) || { kill "${hosts[@]}" 2>/dev/null || true; wait "${hosts[@]}" || true; }
	((${#servers[@]} == 0)) || kill -INT "${servers[@]}" 2>/dev/null || true
	wait
	((temporary == 0)) || rm -rf "$dir"
}
trap finish EXIT
trap 'exit 0' INT TERM
set -m # Ctrl-C then reaches only this script, which stops the rest in order.

# await PID LOG COMMAND… waits for the command to succeed while the process lives.
await() {
	until "${@:3}" >/dev/null 2>&1; do
		kill -0 "$1" 2>/dev/null || { tail "$2" >&2 && exit 1; }
		sleep 0.1
	done
}

# PostgreSQL refuses to run as root.
postgres_user=(env)
((EUID != 0)) || postgres_user=(setpriv --reuid=nobody --regid=65534 --clear-groups)

chmod 711 .
umask 077
mkdir -p logs secrets tls
if [[ ! -d postgres/data ]]; then
	printf 't%s' "$(openssl rand -hex 24)" >secrets/nats-token
	printf '%s' "$(openssl rand -hex 24)" >secrets/database-password
	new_key=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365)
	"${new_key[@]}" -subj /CN=caphost-example -keyout tls/ca.key -out tls/ca.pem 2>logs/openssl
	for name in node host; do
		"${new_key[@]}" -subj "/CN=$name" -keyout "tls/$name.key" -out "tls/$name.pem" -CA tls/ca.pem -CAkey tls/ca.key \
			-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 2>logs/openssl
	done
	mkdir -p postgres && cp secrets/database-password postgres/password
	((EUID != 0)) || chown -R nobody postgres
	"${postgres_user[@]}" initdb -D "$dir/postgres/data" --no-sync -U caphost --pwfile "$dir/postgres/password" -A scram-sha-256 -E UTF8 --locale C >logs/initdb
	rm postgres/password
fi

"${postgres_user[@]}" postgres -D "$dir/postgres/data" -h 127.0.0.1 -p $((port + 9)) -k '' >>logs/postgres 2>&1 </dev/null &
servers+=($!)
await $! logs/postgres pg_isready -h 127.0.0.1 -p $((port + 9))
printf 'postgres://caphost:%s@127.0.0.1:%d/postgres?sslmode=disable' "$(<secrets/database-password)" $((port + 9)) >secrets/database-url

urls() { printf 'nats://127.0.0.1:%d,nats://127.0.0.1:%d,nats://127.0.0.1:%d' "$1" $(($1 + 1)) $(($1 + 2)); }
urls $((port + 3)) >secrets/nats-url
for n in 0 1 2; do
	NAME=nats$n STORE=nats$n LISTEN="'127.0.0.1:$((port + 3 + n))'" ROUTE="'127.0.0.1:$((port + 6 + n))'" NATS_TOKEN=$(<secrets/nats-token) \
		"$nats_server" -c "$example/nats.conf" -routes "$(urls $((port + 6)))" >>"logs/nats$n" 2>&1 </dev/null &
	servers+=($!)
done

cp "$example/plugins.hcl" .
for n in 0 1 2; do
	rm -f "logs/greeting$n"
	"$caphost" serve --listen "127.0.0.1:$((port + n))" --data-dir "host$n" >"logs/greeting$n" 2>>"logs/host$n" </dev/null &
	hosts+=($!)
	await $! "logs/host$n" test -s "logs/greeting$n" # One at a time, so that the first makes the first key.
done

cat <<END

# Three hosts are serving on ports $port to $((port + 2)), with their logs in $dir/logs.
# The first to be given this call runs it, and the others refuse it as a duplicate:
for port in $port $((port + 1)) $((port + 2)); do
  curl -sS http://127.0.0.1:\$port/v1/capabilities/public_holiday -H "Authorization: Bearer \$(cat '$dir/host0/first.key')" \\
    -d '{"region":"CN","start_date":"2026-10-01","end_date":"2026-10-02","invocation_id":"once"}'; echo
done
# Ctrl-C stops the cluster.
END
wait
