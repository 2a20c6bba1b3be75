
plugin "a" {
  command = [env("FIXTURE")]
  calls = ["echo/b"]
}

plugin "b" {
  command = [env("FIXTURE")]
  cache_ttl = "1h"
  units = 3
}

plugin "shop" {
  command = [env("SHOP")]
  capability "shop_refund" {
    repeat_window    = "36500d"
    record_arguments = true
  }
  capability "shop_label" { approval = true }
}
plugin "lister" {
  command = [env("LISTER")]
  settings { file = "listing.json" }
}
admin {
  listen          = "127.0.0.1:0"
  credentials_key = "this key protects only made-up test data"
}
oauth {}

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
