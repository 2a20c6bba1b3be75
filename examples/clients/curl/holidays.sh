#!/bin/sh
# Calls public_holiday over HTTP. Set CAPHOST_KEY, and CAPHOST_URL if the host is elsewhere.
curl -sS --fail-with-body "${CAPHOST_URL:-http://127.0.0.1:8080}/v1/capabilities/public_holiday" \
  -H "Authorization: Bearer $CAPHOST_KEY" -H 'Content-Type: application/json' \
  -d '{"region":"CN","start_date":"2026-10-01","end_date":"2026-10-10"}'
