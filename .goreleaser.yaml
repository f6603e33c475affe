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
    files: [README.md, CHANGELOG.md, docs/**, alerts/*.yml, dashboards/json/**, dashboards/provisioning/**, xk6-fscache/**/*.js, xk6-fscache/**/*.d.ts]
checksum:
  name_template: checksums.txt
changelog:
  disable: true
