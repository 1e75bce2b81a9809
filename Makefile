LINTER_VERSION := v2.15.0
LINTER := bin/tools/$(LINTER_VERSION)/golangci-lint

# Most tests wait on a stand-in, so many more of them than there are cores can run at once.
TEST := go test -parallel 16

PROGRAMS := ./cmd/evsnow ./cmd/evsnow-tui
COLLECTOR_MODULE := engine/internal/dev/e2e/collector
MANIFESTS_MODULE := engine/internal/dev/e2e/manifests

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# The programs that are released have no symbols. A stack trace still has its names and lines.
LDFLAGS := -s -w -X evsnow/engine/internal/wire.stamp=$(VERSION)
# The compiler optimises them by this profile. It is not named default.pgo, since each test that builds a program would then compile everything again.
PROFILE := cmd/cpu.pprof
RELEASE := -trimpath -pgo $(PROFILE) -ldflags '$(LDFLAGS)'
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
DIST ?= dist

IMAGE ?= evsnow:$(VERSION)
ARCH ?= $(shell go env GOARCH)
BUILDER ?= $(notdir $(firstword $(shell for name in buildah podman docker; do command -v $$name; done)))
CA_ROOTS ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))

.PHONY: build install dist image demo collector test test-quick test-packages promises test-live race lint vet bench profile soak pictures generate clean

build: ## Both programs, into bin/
	go build -o bin/ $(PROGRAMS)

install: ## Both programs, into PREFIX/bin or else where go install puts them
	$(if $(PREFIX),GOBIN='$(abspath $(PREFIX))/bin') CGO_ENABLED=0 go install $(RELEASE) $(PROGRAMS)

dist: ## An archive for each of PLATFORMS, and their checksums
	go run ./cmd/internal/dist -out '$(DIST)' -version '$(VERSION)' -pgo $(PROFILE) -ldflags '$(LDFLAGS)' $(PLATFORMS)

image: ## A container image, by buildah, podman or docker; takes IMAGE, ARCH, BUILDER and CA_ROOTS
	@test -n '$(BUILDER)' || { echo "Install buildah, podman or docker."; exit 1; }
	rm -rf bin/image
	CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) go build $(RELEASE) -o bin/image/ $(PROGRAMS)
	install -m 644 '$(CA_ROOTS)' bin/image/ca-certificates.crt
	echo 'evsnow:x:65532:65532::/var/lib/evsnow:/sbin/nologin' >bin/image/passwd
	mkdir -p bin/image/writable/var/lib/evsnow bin/image/writable/tmp
	chmod -R a+rX bin/image
	$(BUILDER) build --platform linux/$(ARCH) -f Containerfile -t '$(IMAGE)' bin/image

demo: build ## The console, on local stand-ins
	bin/evsnow-tui --demo

collector: ## The Collector's Kafka receiver, for a test; it is a module of its own
	go build -C $(COLLECTOR_MODULE) -o $(abspath bin/tools/collector) .

test: ## Every test; it reaches nothing but this machine
	@ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || command -v initdb >/dev/null || echo "No Postgres is installed: skipping its tests."
	@for program in "$${MINIO:-minio}" kcat promtool pgbouncer tinyproxy openssl; do PATH="$$PATH:/usr/sbin" command -v "$$program" >/dev/null || echo "No $$program is installed: skipping its tests."; done
	@test -x "$${RABBITMQ:-none}/bin/rabbitmq-server" || echo "RABBITMQ does not name a conda prefix with rabbitmq-server: skipping its tests."
	@test -x "$$EVSNOW_RELEASED/evsnow" || echo "EVSNOW_RELEASED does not name a folder with the released evsnow: skipping the upgrade test."
	@test -n "$$SQLGLOT_PYTHON" || echo "SQLGLOT_PYTHON is not set: skipping the outside check of our SQL."
	@test -n "$$CONFLUENT_PYTHON" || echo "CONFLUENT_PYTHON is not set: skipping the test of Confluent's serializers."
	@test -n "$$SNOWFLAKE_PYTHON" || echo "SNOWFLAKE_PYTHON is not set: skipping the test of Snowflake's Python connector."
	@test -n "$$NODE_CLIENTS" || echo "NODE_CLIENTS is not set: skipping the tests of Snowflake's and Azure's Node clients."
	@for module in azure/eventhub websocket proton; do test -d /usr/lib/python3/dist-packages/$$module || echo "Debian's Python has no $$module: skipping its test."; done
	@test -x bin/tools/collector || echo "make collector has not been run: skipping the test of the Collector's receiver."
	$(TEST) $(TESTFLAGS) ./...

# A test that is slow, or needs another process, skips itself under -short.
# The packages that mostly wait on a stand-in come first, so that the others link and run meanwhile.
test-quick: ## The fast tests that need no other process; the goal is 30 s
	$(TEST) -short -p 6 $(TESTFLAGS) ./tui/... ./engine/internal/dev/... ./...

test-packages: ## The programs from an archive, from a clone of the last commit and in the image; and the manifests
	EVSNOW_PACKAGES=1 go test -count 1 -v -timeout 30m -run Packages ./engine/internal/dev/e2e
	go test -C $(MANIFESTS_MODULE) -count 1 ./...

promises: ## Adds what is new to the lists of what is promised
	go test -count 1 -run Promised ./engine/internal/dev/e2e -add

test-live: ## Some of them against a real namespace and account, with a report to send; see docs/services.md
	EVSNOW_LIVE=1 go test -count 1 -v -parallel 1 -timeout 45m -run Live ./engine/internal/dev/e2e

race: ## The tests again, under the race detector
	$(TEST) -race -p 1 -timeout 30m ./...

lint: $(LINTER)
	$(LINTER) run ./...
	cd $(COLLECTOR_MODULE) && $(abspath $(LINTER)) run ./...
	cd $(MANIFESTS_MODULE) && $(abspath $(LINTER)) run ./...

vet:
	go vet ./...
	go vet -C $(COLLECTOR_MODULE) ./...
	go vet -C $(MANIFESTS_MODULE) ./...

$(LINTER):
	GOBIN=$(abspath $(dir $@)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

ROUNDS ?= 5

bench: ## The figures of docs/performance.md, on Linux; ONLY=memory picks some, and EVSNOW_RELEASED adds a comparison
	CGO_ENABLED=0 go build $(RELEASE) -o bin/release/ $(PROGRAMS)
	go run ./engine/internal/dev/bench -bin bin/release -only '$(ONLY)' -rounds $(ROUNDS)

profile: ## Renews the profile by which the released programs are optimised
	go run ./engine/internal/dev/bench -profile $(PROFILE)

SEED ?= 1
DURATION ?= 2m

soak: build ## Real processes under random faults, then a check of every event; takes SEED, DURATION and ONLY
	go run ./engine/internal/dev/soak -seed $(SEED) -duration $(DURATION) -only '$(ONLY)'

pictures: build ## The pictures in docs/, from the real console; needs tmux
	go run ./tui/internal/pictures

generate: ## The schema and docs/settings.md, from config/settings.go
	go generate ./...

clean:
	rm -rf bin dist
