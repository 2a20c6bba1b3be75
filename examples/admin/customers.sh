#!/bin/sh
# Manages customers by the admin API alone. It needs curl and jq, an admin key in
# CAPHOST_ADMIN_KEY, and CAPHOST_ADMIN_URL unless the admin listener is at http://127.0.0.1:8081.
#
#   sh customers.sh create > keys.tsv   makes 50 customers, and prints each one's name and key
#   sh customers.sh usage 2026-10       prints each one's name, units and quota for a month
set -eu

# api METHOD PATH [curl's options] prints the reply's data, or says why there is none and fails.
api() {
  method=$1 path=$2
  shift 2
  # The key goes by standard input, since other users can see a command's arguments.
  if reply=$(printf 'Authorization: Bearer %s\n' "$CAPHOST_ADMIN_KEY" |
    curl -sS --fail-with-body -X "$method" -H @- -H 'Content-Type: application/json' "$@" \
      "${CAPHOST_ADMIN_URL:-http://127.0.0.1:8081}/admin/v1$path"); then
    printf '%s\n' "$reply" | jq -c .data
  else
    printf '%s %s: %s\n' "$method" "$path" "$reply" >&2
    return 1
  fi
}

create() {
  for n in $(seq -w 1 50); do
    # With If-None-Match, a second run stops here and changes no customer.
    api PUT "/tenants/customer-$n" -H 'If-None-Match: *' -d '{"allow": ["*"], "rate_limit": "10/s", "quota": "10000/month"}' >/dev/null
    key=$(api POST /keys -d "{\"tenant\": \"customer-$n\", \"name\": \"first\", \"expires\": \"365d\"}")
    printf '%s\n' "$key" | jq -r '[.tenant, .secret] | @tsv'
  done
}

usage() {
  last=$(jq -nr --arg month "$1" '$month + "-01T00:00:00Z" | fromdate + 32 * 86400 | todate[:7] + "-01T00:00:00Z" | fromdate - 86400 | todate[:10]')
  tenants=$(api GET '/tenants?q=customer-&limit=1000')
  rows=$(api GET "/usage?since=$1-01&until=$last")
  printf '%s\n' "$tenants" "$rows" | jq -rs '.[1].items as $rows | .[0].items[] | .name as $name
    | [$name, ([$rows[] | select(.tenant == $name) | .units] | add // 0), .quota] | @tsv'
}

case ${1:-} in
create) create ;;
usage) usage "${2:-$(date -u +%Y-%m)}" ;;
*) echo "Usage: sh customers.sh create | usage [YYYY-MM]" >&2 && exit 2 ;;
esac
