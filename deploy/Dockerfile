# From the repository's root: docker build -f deploy/Dockerfile -t shadowd .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=${VERSION}" -o /shadowd ./cmd/shadowd

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /shadowd /shadowd
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/shadowd"]
CMD ["serve", "--config", "/etc/shadowd/shadowd.yaml", "--listen", "0.0.0.0:8080"]
