
plugin "a" {
  command = [env("FIXTURE")]
  calls = ["echo/b"]
}

plugin "b" {
  command = [env("FIXTURE")]
  cache_ttl = "1h"
  units = 3
}

tenant "default" {
  allow = ["*"]
  quota = "1000/month"
}
ledger { retention = "36500d" }
audit { retention = "36500d" }
nats { max_age = "36500d" }

plugin "gone" {
  command = [env("FIXTURE")]
  enabled = false
}
