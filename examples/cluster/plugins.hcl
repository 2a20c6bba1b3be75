# Every host reads the same file. run.sh copies it beside the secrets that it
# names, and gives each host its own --listen and --data-dir.

ledger {
  url = file("secrets/database-url")
}

nats {
  url      = file("secrets/nats-url")
  token    = file("secrets/nats-token")
  tls_ca   = "tls/ca.pem"
  tls_cert = "tls/host.pem"
  tls_key  = "tls/host.key"
  replicas = 3
}

plugin "holiday-cn" {
  settings { refresh_interval = "0s" } # so that nothing leaves this machine
}
plugin "holiday-world" {}

# The rate and the quota are the whole cluster's.
tenant "default" {
  allow      = ["*"]
  rate_limit = "300/s"
  quota      = "1000000/day"
}
