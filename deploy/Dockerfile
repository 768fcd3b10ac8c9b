# The server, for a Worker's own image to start from. From the repository's root:
#   docker build -f deploy/Dockerfile -t solid-workerd .

FROM node:22-trixie-slim AS node

FROM rust:1.95-trixie AS build
COPY --from=node /usr/local/bin/ /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/ /usr/local/lib/node_modules/
WORKDIR /src
COPY . .
RUN scripts/install --root /out

FROM debian:trixie-slim
# The authorities are for the Worker's own HTTPS requests.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home worker \
    && install -d -o worker -g worker -m 0700 /data \
    && install -d -o worker -g worker /app
COPY --from=build /out/bin/solid-workerd /usr/local/bin/
USER 10001
WORKDIR /app
VOLUME /data
EXPOSE 8787
ENTRYPOINT ["solid-workerd", "serve", "worker.bundle", "--ip", "0.0.0.0", "--persist-to", "/data"]
