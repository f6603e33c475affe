version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    # The order of docs/architecture.md. Each rule denies one line's packages to all the lines below it.
    depguard:
      rules:
        below-daemon:
          files: ["!$test", "**/loadgen/**", "**/internal/sandbox/**", "**/dashboards/**", "**/alerts/**", "**/reports/**", "**/shadow/gate/**", "**/shadow/source/**", "**/shadow/recording/**", "**/shadow/ttlplan/**", "**/shadow/*.go", "**/shadow/projection/**", "**/shadow/fscache/**", "**/shadow/mirror/**", "**/shadow/store/**", "**/shadow/api/**", "**/shadow/secret/**"]
          deny:
            - pkg: github.com/shadowd/shadowd/shadow/daemon
        below-loadgen:
          files: ["!$test", "**/dashboards/**", "**/alerts/**", "**/reports/**", "**/shadow/gate/**", "**/shadow/source/**", "**/shadow/recording/**", "**/shadow/ttlplan/**", "**/shadow/*.go", "**/shadow/projection/**", "**/shadow/fscache/**", "**/shadow/mirror/**", "**/shadow/store/**", "**/shadow/api/**", "**/shadow/secret/**"]
          deny:
            - pkg: github.com/shadowd/shadowd/loadgen
            - pkg: github.com/shadowd/shadowd/internal/sandbox
        below-generators:
          files: ["!$test", "**/shadow/gate/**", "**/shadow/source/**", "**/shadow/recording/**", "**/shadow/ttlplan/**", "**/shadow/*.go", "**/shadow/projection/**", "**/shadow/fscache/**", "**/shadow/mirror/**", "**/shadow/store/**", "**/shadow/api/**", "**/shadow/secret/**"]
          deny:
            - pkg: github.com/shadowd/shadowd/dashboards
            - pkg: github.com/shadowd/shadowd/alerts
            - pkg: github.com/shadowd/shadowd/reports
        below-gate:
          files: ["!$test", "**/shadow/*.go", "**/shadow/projection/**", "**/shadow/fscache/**", "**/shadow/mirror/**", "**/shadow/store/**", "**/shadow/api/**", "**/shadow/secret/**"]
          deny:
            - pkg: github.com/shadowd/shadowd/shadow/gate
            - pkg: github.com/shadowd/shadowd/shadow/source
            - pkg: github.com/shadowd/shadowd/shadow/recording
            - pkg: github.com/shadowd/shadowd/shadow/ttlplan
        below-engine:
          files: ["!$test", "**/shadow/projection/**", "**/shadow/fscache/**", "**/shadow/mirror/**", "**/shadow/store/**", "**/shadow/api/**", "**/shadow/secret/**"]
          deny:
            - pkg: github.com/shadowd/shadowd/shadow$
        below-projection:
          files: ["!$test", "**/shadow/fscache/**", "**/shadow/mirror/**", "**/shadow/store/**", "**/shadow/api/**", "**/shadow/secret/**"]
          deny:
            - pkg: github.com/shadowd/shadowd/shadow/projection
        below-fscache:
          files: ["!$test", "**/shadow/mirror/**", "**/shadow/store/**", "**/shadow/api/**", "**/shadow/secret/**"]
          deny:
            - pkg: github.com/shadowd/shadowd/shadow/fscache
        below-mirror:
          files: ["!$test", "**/shadow/store/**", "**/shadow/api/**", "**/shadow/secret/**"]
          deny:
            - pkg: github.com/shadowd/shadowd/shadow/mirror
        agpl:
          deny:
            - {pkg: go.k6.io, desc: k6 is only ever run as a separate program}
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
formatters:
  enable: [gofmt, goimports]
run:
  allow-parallel-runners: true
