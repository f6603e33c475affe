PYTHON_PACKAGE := shadow/mirror/python
PYTHON_TREES := $(PYTHON_PACKAGE) examples/python-app
# The race detector needs a C compiler. Without one, the tests run without it.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
FUZZ_TIME := 30s

.PHONY: build demo test lint accuracy k6 chaos soak bench fuzz release-check

build:
	go build -o bin/shadowd ./cmd/shadowd

demo: build
	bin/shadowd demo

# Compiling first keeps the compiler from starving the tests that run real programs.
test: build
	go build $(RACE) ./...
	go test $(RACE) -count 1 -parallel 6 -timeout 12m ./...

lint:
	golangci-lint run ./...
	go mod tidy -diff
	ruff check $(PYTHON_TREES)
	ruff format --check $(PYTHON_TREES)
	mypy --strict $(PYTHON_PACKAGE)/shadowd_mirror examples/python-app
	node_modules/.bin/eslint xk6-fscache
	node_modules/.bin/tsc --project xk6-fscache

accuracy:
	go test ./shadow -run 'AgainstOracle|SteppingClocks' -v -histories 200000
	go test ./shadow/gate -run TestErrorRates -v -weeks 400
	go test ./shadow -run "Budget|Bill" -v -full-scale
	go test ./loadgen/scorecard -run TestAccuracy -v -reads 10000000

k6: build
	xk6-fscache/scripts/sandbox.sh bin/shadowd

chaos:
	go test ./internal/e2e -run TestChaos -v -timeout 30m -chaos-rounds 50

soak:
	go test ./internal/bench -run '^$$' -bench Soak -benchtime 1x -timeout 40m

bench:
	GOBIN=$(CURDIR)/bin go install github.com/tsenart/vegeta/v12@v12.13.0
	PATH="$(CURDIR)/bin:$$PATH" go test ./internal/bench -run '^$$' -bench 'Events|Audit|Gates|Check|Load|Replay|Stores' -benchtime 1x -timeout 2h
	go test ./shadow/fscache -run '^$$' -bench Hit -benchtime 4s -count 3
	go test ./shadow/mirror -run '^$$' -bench ReadBesideCachedRead -count 3
	PYTHONPATH=$(PYTHON_PACKAGE) python3 examples/python-app/benchmark.py
	go test ./shadow/ttlplan -run '^$$' -bench New -benchtime 1x -count 3
	go test ./xk6-fscache -run '^$$' -bench CheckRate -benchtime 2x -count 3

fuzz:
	for package in $$(go list ./...); do for target in $$(go test $$package -list '^Fuzz' | grep '^Fuzz'); do \
		go test $$package -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) || exit; done; done

release-check:
	go test ./internal/e2e -run TestRelease -v -timeout 30m -release
