# From the repository's root:
#   docker build --file deploy/Dockerfile --tag gangway .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package gangway --all-features

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner nobody --mode 0700 /var/lib/gangway
COPY --from=build /src/target/release/gangway /usr/local/bin/
# The proxy reaches a container from the bridge's gateway, not from loopback.
ENV HOST=0.0.0.0 TRUSTED_PROXIES=uniquelocal
USER nobody
VOLUME /var/lib/gangway
EXPOSE 4000
ENTRYPOINT ["gangway"]
CMD ["serve"]
