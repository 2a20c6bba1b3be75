# caphost's configuration. It works as it is, and a running host picks up edits.
# Every setting is listed in docs/en-US/configuration.md.

data_dir = "data" # the ledger, keys and events; paths are relative to this file

server {
  listen = "127.0.0.1:8080"
}

# The console and metrics. Remove the block to turn them off.
admin {
  listen = "127.0.0.1:8081"
}

# Each plugin is a process of its own. The providers of a capability are tried
# in the order of this file.

# public_holiday and working_days
plugin "holiday-cn" {}
plugin "holiday-world" {}

# scholarly_search and scholarly_citations: all-sources asks the others at once
# and merges their answers. It also serves scholarly_verify.
plugin "all-sources" {
  calls = ["scholarly_search/*", "scholarly_citations/*"]
}
plugin "crossref" {
  # settings {
  #   contact_email = env("CONTACT_EMAIL")
  # }
}
plugin "openalex" {}
plugin "arxiv" {}
plugin "semantic-scholar" {}
plugin "pubmed" {}
plugin "europe-pmc" {}

# Who may call what. Make a key with: caphost key create --tenant default
tenant "default" {
  allow = ["*"]
}

# Documentation over MCP, for which no key is needed.
docs {
  search       = true
  capabilities = ["public_holiday", "working_days", "scholarly_search", "scholarly_citations", "scholarly_verify"]
}
