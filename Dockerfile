FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path . --root /opt/toolsieve --target-dir target
ARG MODEL=english
RUN folder=$(/opt/toolsieve/bin/toolsieve model pull "$MODEL") && cp -r "$folder" /opt/toolsieve/model

FROM debian:bookworm-slim
# A pinned version would leave Debian's archive with its next security update.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/toolsieve toolsieve
COPY --from=build /opt/toolsieve/bin/toolsieve /usr/local/bin/
COPY --from=build /opt/toolsieve/model /opt/toolsieve/model

ENV TOOLSIEVE_LISTEN=0.0.0.0:8787 \
    TOOLSIEVE_MODEL=/opt/toolsieve/model \
    TOOLSIEVE_STATE=/var/lib/toolsieve/state \
    TOOLSIEVE_USAGE_LOG=/var/lib/toolsieve/usage \
    TOOLSIEVE_CACHE=/var/lib/toolsieve/cache \
    TOOLSIEVE_LOG_FORMAT=json
USER 10001:10001
WORKDIR /var/lib/toolsieve
VOLUME /var/lib/toolsieve
EXPOSE 8787
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8787/healthz"]
ENTRYPOINT ["toolsieve"]
CMD ["serve"]
