-- +goose Up
-- Those of failed that were no fault of their provider's.
ALTER TABLE traffic ADD COLUMN declined INTEGER NOT NULL DEFAULT 0;
-- The longest call that the ms_ columns count, or zero if an earlier release counted them.
ALTER TABLE traffic ADD COLUMN longest_ms INTEGER NOT NULL DEFAULT 0;

-- A call is in the row of its minute, unless that has been folded into its hour.
UPDATE traffic SET declined = MIN(traffic.failed, found.calls) FROM (
  SELECT COALESCE(minutes.span, 3600000) AS span, COALESCE(minutes.start, calls.time / 3600000 * 3600000) AS start, calls.provider, COUNT(*) AS calls
  FROM calls LEFT JOIN traffic AS minutes ON minutes.span = 60000 AND minutes.start = calls.time / 60000 * 60000 AND minutes.provider = calls.provider
  WHERE calls.status <> 'succeeded' AND calls.status = 'failed'
    AND calls.outcome IN ('invalid_argument', 'not_covered', 'request_rejected', 'cancelled', 'quota_exceeded', 'approval_required', 'approval_denied')
  GROUP BY 1, 2, 3
) AS found WHERE traffic.span = found.span AND traffic.start = found.start AND traffic.provider = found.provider;
