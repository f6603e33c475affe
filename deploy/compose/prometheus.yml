global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: shadowd
    authorization:
      credentials_file: /run/secrets/read_token
    static_configs:
      - targets: ["shadowd:8080"]
