# Make the key first: caphost key create --admin --name prometheus > caphost.key
rule_files: [alerts.yml]

scrape_configs:
  - job_name: caphost
    scrape_interval: 15s
    authorization:
      credentials_file: caphost.key
    static_configs:
      # Every host's admin.listen, and never a balancer: each counts its own calls.
      - targets: ["127.0.0.1:8081"]
