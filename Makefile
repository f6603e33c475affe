PYTHON_PACKAGE := shadow/mirror/python
PYTHON_TREES := $(PYTHON_PACKAGE) examples/python-app
# The race detector needs a C compiler. Without one, the tests run without it.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build demo test lint accuracy k6

build:
	go build -o bin/shadowd ./cmd/shadowd

demo: build
	bin/shadowd demo

test:
	go test $(RACE) -parallel 6 -timeout 12m ./...

lint:
	golangci-lint run ./...
	go mod tidy -diff
	ruff check $(PYTHON_TREES)
	ruff format --check $(PYTHON_TREES)
	mypy --strict $(PYTHON_PACKAGE)/shadowd_mirror examples/python-app
	node_modules/.bin/eslint xk6-fscache
	node_modules/.bin/tsc --project xk6-fscache

accuracy:
	go test ./shadow -run TestJudgeAgainstOracle -v -histories 200000
	go test ./shadow/gate -run TestErrorRates -v -weeks 400

k6: build
	xk6-fscache/scripts/sandbox.sh bin/shadowd
