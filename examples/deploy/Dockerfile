# Build it from the top of a clone. docs/en-US/installing.md says how to run it.
#
#   docker build -f examples/deploy/Dockerfile -t caphost .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY docs docs
COPY sdk sdk
COPY plugins plugins
COPY host host
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /caphost ./host/cmd/caphost

FROM debian:12-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 caphost \
 && install -d -o caphost -m 0700 /var/lib/caphost
COPY --from=build /caphost /usr/local/bin/caphost

USER 10001
# Mount a folder with a plugins.hcl here, or the built-in copy is used.
WORKDIR /etc/caphost
ENV CAPHOST_DATA_DIR=/var/lib/caphost CAPHOST_SERVER__LISTEN=:8080
VOLUME /var/lib/caphost
EXPOSE 8080
HEALTHCHECK CMD ["caphost", "status"]

# Process 1 has to reap the children of a plugin that has died.
ENTRYPOINT ["tini", "--", "caphost"]
CMD ["serve"]
