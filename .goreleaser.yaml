version: 2
project_name: shadowd
builds:
  - main: ./cmd/shadowd
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release={{.Version}}"]
archives:
  - formats: [tar.gz]
    files: [README.md, CHANGELOG.md, docs, alerts/*.yaml, dashboards/json, dashboards/provisioning, xk6-fscache/index.*, xk6-fscache/src, xk6-fscache/scripts]
checksum:
  name_template: checksums.txt
changelog:
  disable: true
