-- +goose Up
-- The digest of the arguments as they were sent, where that differs from
-- digest. It recognises a retry after its contract has changed or gone.
ALTER TABLE executions ADD COLUMN sent_digest TEXT NOT NULL DEFAULT '';

-- A counter stood still while its quota was lifted. From here on every success counts.
UPDATE quotas SET used = counted.units FROM (
  SELECT quotas.tenant, quotas.period, CAST(SUM(units) AS BIGINT) AS units FROM quotas JOIN usage
    ON usage.tenant = quotas.tenant AND day >= period AND day <= period || '-31'
  GROUP BY quotas.tenant, quotas.period
) AS counted WHERE counted.tenant = quotas.tenant AND counted.period = quotas.period AND counted.units > quotas.used;
